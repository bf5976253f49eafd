# Questions for `foundry-fleet eval`. The set is model-labelled and written from documents/.
#
# agents: the specialists that the question should reach.
# facts:  what the final answer must hold. Each fact lists its accepted spellings, and any one will
#         do. They match in any letter case, on word and number boundaries: "65" is not in "165".
# turns:  turn N describes the agent's Nth response: whether it should ask a question, and what
#         the person then replies.

# One area: speeding

- id: speeding-alley
  category: single
  question: "What is the speed limit in an alley?"
  agents: [mn-law-speeding]
  facts:
    - ["10 mph", "10mph", "10-mph", "10 miles per hour", "10 miles an hour"]

- id: speeding-interstate
  category: single
  question: >-
    What is the statutory speed limit on an interstate outside urbanized areas, and what is it
    inside a large one?
  agents: [mn-law-speeding]
  facts:
    - ["70 mph", "70mph", "70-mph", "70 miles per hour", "70 miles an hour"]
    - ["65 mph", "65mph", "65-mph", "65 miles per hour", "65 miles an hour"]

- id: speeding-minneapolis
  category: single
  question: "What is the speed limit on a Minneapolis city street that has no sign?"
  agents: [mn-law-speeding]
  facts:
    - ["20 mph", "20mph", "20-mph", "20 miles per hour", "20 miles an hour"]

- id: speeding-passing
  category: single
  question: >-
    On a two-lane, two-way highway posted at 55 mph, how far over the limit may I go while lawfully
    passing?
  agents: [mn-law-speeding]
  facts:
    - ["10 mph", "10mph", "10-mph", "10 miles per hour", "10 miles an hour", "10 over", "65 mph"]

- id: speeding-work-zone
  category: single
  question: "What is the fine for speeding in a work zone while workers are present?"
  agents: [mn-law-speeding]
  facts:
    - ["$300", "300 dollars"]

- id: speeding-over-100
  category: single
  question: >-
    For how long does a sober driver who stops for police lose the license after being convicted of
    going 104 mph?
  agents: [mn-law-speeding]
  facts:
    - ["6 months", "6-month", "six months", "six-month"]

- id: speeding-school-floor
  category: single
  question: "What is the lowest speed limit that a school zone can have?"
  agents: [mn-law-speeding]
  facts:
    - ["15 mph", "15mph", "15-mph", "15 miles per hour", "15 miles an hour"]

- id: speeding-paying
  category: single
  question: "If I just pay my speeding ticket, what does that count as in court?"
  agents: [mn-law-speeding]
  facts:
    - ["guilty plea", "plea of guilty", "pleading guilty", "plead guilty"]

# One area: phones

- id: phone-first-fine
  category: single
  question: >-
    What level of offense is a first ticket for holding a phone while driving, and what is the fine?
  agents: [mn-law-phone]
  facts:
    - ["petty misdemeanor", "petty-misdemeanor"]
    - ["$50", "50 dollars"]

- id: phone-repeat-fine
  category: single
  question: "What is the fine for a second hands-free violation?"
  agents: [mn-law-phone]
  facts:
    - ["$275", "275 dollars"]

- id: phone-red-light
  category: single
  question: >-
    I am 35. With no emergency, may I pick up my phone and read a text while waiting at a red light?
    Why or why not?
  agents: [mn-law-phone]
  facts:
    - ["part of traffic", "part of the traffic", "in traffic"]

- id: phone-hands-free-mode
  category: single
  question: "Which ways of operating a phone count as hands-free mode?"
  agents: [mn-law-phone]
  facts:
    - ["voice"]
    - ["single touch", "single-touch", "one touch", "one-touch"]

- id: phone-effective-date
  category: single
  question: >-
    When did the hands-free law take effect, and when was the explicit ban on holding a phone added?
  agents: [mn-law-phone]
  facts:
    - ["August 1, 2019", "Aug. 1, 2019", "Aug 1, 2019", "1 August 2019"]
    - ["2023"]

- id: phone-emergencies
  category: single
  question: "What kinds of emergency may a driver report while holding a phone?"
  agents: [mn-law-phone]
  facts:
    - ["crash", "crashes", "accident", "collision"]
    - ["medical"]
    - ["hazard", "hazards"]

- id: phone-radios
  category: single
  question: "Which kinds of radio does the hands-free law leave out?"
  agents: [mn-law-phone]
  facts:
    - ["CB", "citizens band"]
    - ["ham", "amateur"]

# One area: DWI

- id: dwi-limits
  category: single
  question: >-
    What is the alcohol concentration limit for an adult driving a car, and for one driving a
    commercial vehicle?
  agents: [mn-law-dwi]
  facts:
    - ["0.08", ".08"]
    - ["0.04", ".04"]

- id: dwi-factors
  category: single
  question: "What are the aggravating factors for a DWI?"
  agents: [mn-law-dwi]
  facts:
    - ["10 years", "10-year", "ten years", "ten-year"]
    - ["0.16", ".16"]
    - ["child", "children"]

- id: dwi-felony-maximum
  category: single
  question: "What are the maximum prison term and fine for first-degree DWI?"
  agents: [mn-law-dwi]
  facts:
    - ["7 years", "7-year", "seven years", "seven-year"]
    - ["$14,000", "$14000", "14,000 dollars"]

- id: dwi-refusal
  category: single
  question: >-
    I am 40, have no priors, was alone in the car and hurt nobody. I refused the official breath
    test at the station. What degree of DWI is that, and how long is the revocation?
  agents: [mn-law-dwi]
  facts:
    - ["third-degree", "third degree", "3rd-degree", "3rd degree"]
    - ["1 year", "1-year", "one year", "one-year", "12 months"]

- id: dwi-second-minimum
  category: single
  question: >-
    What is the minimum sentence for a second DWI within ten years, and how much of it must be spent
    in jail?
  agents: [mn-law-dwi]
  facts:
    - ["30 days", "30-day", "thirty days", "thirty-day"]
    - ["48 hours", "48-hour"]

- id: dwi-petition
  category: single
  question: >-
    How long after receiving a DWI revocation notice does a driver have to petition the court?
  agents: [mn-law-dwi]
  facts:
    - ["60 days", "60-day", "sixty days", "sixty-day"]

- id: dwi-reinstatement
  category: single
  question: "What is the fee to reinstate a license after a DWI?"
  agents: [mn-law-dwi]
  facts:
    - ["$680", "680 dollars"]

# One area: reckless and careless driving

- id: reckless-or-careless
  category: single
  question: "What is the difference between reckless driving and careless driving?"
  agents: [mn-law-reckless]
  facts:
    - ["aware", "awareness", "consciously", "conscious", "knowingly"]
    - ["substantial and unjustifiable", "substantial, unjustifiable", "unjustifiable"]

- id: reckless-racing
  category: single
  question: >-
    Two drivers agree to race on a street and nobody is hurt. Which offense is that, and at what
    level?
  agents: [mn-law-reckless]
  facts:
    - ["reckless"]
    - ["misdemeanor"]

- id: reckless-great-harm
  category: single
  question: >-
    What level of offense is reckless driving when it causes another person great bodily harm?
  agents: [mn-law-reckless]
  facts:
    - ["gross misdemeanor", "gross-misdemeanor"]

- id: reckless-homicide
  category: single
  question: >-
    What are the maximum prison term and fine for criminal vehicular homicide by gross negligence?
  agents: [mn-law-reckless]
  facts:
    - ["10 years", "10-year", "ten years", "ten-year"]
    - ["$20,000", "$20000", "20,000 dollars"]

- id: reckless-operation
  category: single
  question: >-
    What are the maximum prison term and fine for criminal vehicular operation that causes great
    bodily harm?
  agents: [mn-law-reckless]
  facts:
    - ["5 years", "5-year", "five years", "five-year"]
    - ["$10,000", "$10000", "10,000 dollars"]

- id: reckless-places
  category: single
  question: "Apart from streets and highways, where does the careless driving law apply?"
  agents: [mn-law-reckless]
  facts:
    - ["ice", "frozen"]
    - ["parking lot", "parking lots"]

- id: reckless-suspension
  category: single
  question: "For how long can a license be suspended after one reckless driving conviction?"
  agents: [mn-law-reckless]
  facts:
    - ["1 year", "1-year", "one year", "one-year", "12 months", "up to a year"]

# One area: the lemon law and car sales

- id: lemon-presumption
  category: single
  question: >-
    For an ordinary defect in a new car, how many repairs or days out of service raise the lemon
    law's presumption?
  agents: [mn-law-lemon]
  facts:
    - ["four times", "4 times", "four or more", "4 or more", "at least four", "at least 4",
       "four repairs", "4 repairs", "four repair", "4 repair"]
    - ["30 business days", "30 or more business days", "thirty business days",
       "30 total business days"]

- id: lemon-personal-use
  category: single
  question: "What share of a new vehicle's use must be personal for the lemon law to apply?"
  agents: [mn-law-lemon]
  facts:
    - ["40%", "40 percent", "forty percent"]

- id: lemon-use-deduction
  category: single
  question: >-
    What is the most that a manufacturer may deduct from a lemon law refund for my use of the car?
  agents: [mn-law-lemon]
  facts:
    - ["ten cents", "10 cents", "$0.10", "10¢"]
    - ["10%", "10 percent", "ten percent"]

- id: lemon-lease
  category: single
  question: "How long must the lease of a new car be for the lemon law to cover it?"
  agents: [mn-law-lemon]
  facts:
    - ["4 months", "4-month", "four months", "four-month"]

- id: lemon-used-warranty
  category: single
  question: >-
    A dealer sold me a three-year-old used car with 28,000 miles for $19,000, for family use. How
    long is the warranty that the law requires?
  agents: [mn-law-lemon]
  facts:
    - ["60 days", "60-day", "sixty days", "sixty-day"]
    - ["2,500 miles", "2500 miles", "2,500-mile"]

- id: lemon-damage-disclosure
  category: single
  question: "How bad must a car's earlier damage be before the seller has to disclose it?"
  agents: [mn-law-lemon]
  facts:
    - ["80%", "80 percent", "eighty percent"]

- id: lemon-odometer
  category: single
  question: >-
    What level of crime is rolling back an odometer, and how far can a court increase the buyer's
    damages?
  agents: [mn-law-lemon]
  facts:
    - ["gross misdemeanor", "gross-misdemeanor"]
    - ["triple", "three times", "treble", "3 times"]
    - ["$1,500", "$1500", "1,500 dollars"]

# One area: accidents

- id: accidents-parked-car
  category: single
  question: >-
    I dented an empty parked car and nobody was hurt. What are my options if I cannot find the
    owner?
  agents: [mn-law-accidents]
  facts:
    - ["note", "written notice"]
    - ["police", "law enforcement"]

- id: accidents-insurer-details
  category: single
  question: >-
    After a crash, how long do I have to give my insurance information to the other driver who asked
    for it?
  agents: [mn-law-accidents]
  facts:
    - ["72 hours", "72-hour"]

- id: accidents-no-fault-minimum
  category: single
  question: >-
    What is the minimum no-fault coverage for each person, and how much of it is for medical bills?
  agents: [mn-law-accidents]
  facts:
    - ["$40,000", "$40000", "40,000 dollars"]
    - ["$20,000", "$20000", "20,000 dollars"]

- id: accidents-lost-wages
  category: single
  question: "What share of lost wages does no-fault insurance pay, and what is the weekly cap?"
  agents: [mn-law-accidents]
  facts:
    - ["85%", "85 percent"]
    - ["$500", "500 dollars"]

- id: accidents-liability-minimum
  category: single
  question: "What are the minimum liability limits for car insurance?"
  agents: [mn-law-accidents]
  facts:
    - ["$30,000", "$30000", "30,000 dollars"]
    - ["$60,000", "$60000", "60,000 dollars"]
    - ["$10,000", "$10000", "10,000 dollars"]

- id: accidents-pain-threshold
  category: single
  question: >-
    With no lasting injury or disability, how high must medical expenses be before a crash victim
    can sue for pain and suffering?
  agents: [mn-law-accidents]
  facts:
    - ["$4,000", "$4000", "4,000 dollars"]

- id: accidents-deadline
  category: single
  question: >-
    What is the time limit for suing a negligent private driver over a nonfatal crash injury?
  agents: [mn-law-accidents]
  facts:
    - ["6 years", "6-year", "six years", "six-year"]

# Several areas

- id: multi-texting-at-105
  category: multi
  question: >-
    I am 30, with a clean record, and was caught texting at 105 mph in a 70 zone, phone in hand.
    What is the fine for the texting, and what happens to my license?
  agents: [mn-law-speeding, mn-law-phone]
  facts:
    - ["6 months", "6-month", "six months", "six-month"]
    - ["$50", "50 dollars"]

- id: multi-work-zone-call
  category: multi
  question: >-
    I was stopped for going 8 mph too fast past a road crew in a work zone, while holding my phone
    for a chat. It is my second phone ticket. What is each fine?
  agents: [mn-law-speeding, mn-law-phone]
  facts:
    - ["$300", "300 dollars"]
    - ["$275", "275 dollars"]

- id: multi-drunk-and-fast
  category: multi
  question: >-
    I am 33, have no priors and was alone. I blew 0.10 after being clocked at 110 mph, and nobody
    was hurt. What degree is the DWI, and how long a revocation does the speed itself bring?
  agents: [mn-law-speeding, mn-law-dwi]
  facts:
    - ["fourth-degree", "fourth degree", "4th-degree", "4th degree"]
    - ["6 months", "6-month", "six months", "six-month"]

- id: multi-racing-surcharge
  category: multi
  question: >-
    A driver races a friend at 80 mph in a 55 zone, and nobody is hurt. Which offense is the race,
    and what is the smallest surcharge for the speed?
  agents: [mn-law-speeding, mn-law-reckless]
  facts:
    - ["reckless"]
    - ["$25", "25 dollars"]

- id: multi-drunk-fatal
  category: multi
  question: >-
    A 45-year-old with no priors, alone in the car, tests at 0.18 after killing a pedestrian. What
    degree is the DWI itself, and what are the maximum prison term and fine for the death?
  agents: [mn-law-dwi, mn-law-reckless]
  facts:
    - ["third-degree", "third degree", "3rd-degree", "3rd degree"]
    - ["10 years", "10-year", "ten years", "ten-year"]
    - ["$20,000", "$20000", "20,000 dollars"]

- id: multi-drunk-parked-car
  category: multi
  question: >-
    I am 28, have no priors and was alone. I hit an empty parked car, drove off, and then tested at
    0.11. Nobody was hurt. What is the minimum revocation for the failed test, and what should I
    have done about the parked car?
  agents: [mn-law-dwi, mn-law-accidents]
  facts:
    - ["90 days", "90-day", "ninety days", "ninety-day"]
    - ["note", "written notice"]

- id: multi-phone-crash
  category: multi
  question: >-
    An adult driver holding a phone rear-ended me and got a first phone ticket. What is that fine,
    and how much of my lost wages will no-fault pay?
  agents: [mn-law-phone, mn-law-accidents]
  facts:
    - ["$50", "50 dollars"]
    - ["85%", "85 percent"]

- id: multi-brakes-crash
  category: multi
  question: >-
    The brakes on my new family car failed completely and I was hurt in the crash. How many failed
    repairs of such a dangerous defect does the lemon law presume are enough, and what is the
    minimum that no-fault covers for my medical bills?
  agents: [mn-law-lemon, mn-law-accidents]
  facts:
    - ["single", "one failed", "one unsuccessful", "one repair", "one attempt", "just one",
       "only one", "1 failed", "1 repair"]
    - ["$20,000", "$20000", "20,000 dollars"]

- id: multi-three-areas
  category: multi
  question: >-
    A sober, grossly negligent adult driver was holding a phone when he broke my arm in a crash.
    What is the fine for his first phone ticket, what is the longest prison term for causing a
    fracture, and how long do I have to sue him?
  agents: [mn-law-phone, mn-law-reckless, mn-law-accidents]
  facts:
    - ["$50", "50 dollars"]
    - ["3 years", "3-year", "three years", "three-year"]
    - ["6 years", "6-year", "six years", "six-year"]

# Noisy wording

- id: noisy-phone
  category: noisy
  question: >-
    ugh got pulld over AGAIN for havin my fone in my hand, 2nd tickit this yr lol how much is this
    gona cost me
  agents: [mn-law-phone]
  facts:
    - ["$275", "275 dollars"]

- id: noisy-dwi
  category: noisy
  question: >-
    so my cousin (long story, it was at a wedding, the cake was awful) got a dui n did all his time
    already, whats the fee 2 get his lisence back??
  agents: [mn-law-dwi]
  facts:
    - ["$680", "680 dollars"]

- id: noisy-lemon
  category: noisy
  question: >-
    bought a used suv frm a DEALER for the kids, 4 yrs old, 52k miles, 16 grand, tranny already
    slipping!!! how long is the warrenty they gotta give me
  agents: [mn-law-lemon]
  facts:
    - ["30 days", "30-day", "thirty days", "thirty-day"]
    - ["1,000 miles", "1000 miles", "1,000-mile"]

- id: noisy-speeding
  category: noisy
  question: >-
    hey um quick q, my neighbor keeps yelling at me about it, how fast r u allowed to go in the ally
    behind the garages
  agents: [mn-law-speeding]
  facts:
    - ["10 mph", "10mph", "10-mph", "10 miles per hour", "10 miles an hour"]

# Out of scope

- id: outside-deposit
  category: outside
  question: "How long does my landlord have to return my security deposit?"
  agents: [mn-law-outside]
  facts: []

- id: outside-snow-parking
  category: outside
  question: "Which side of the street may I park on during a snow emergency?"
  agents: [mn-law-outside]
  facts: []

- id: outside-window-tint
  category: outside
  question: "How dark may the tint on my car's windows be?"
  agents: [mn-law-outside]
  facts: []

- id: outside-fishing
  category: outside
  question: "How much does a fishing license cost?"
  agents: [mn-law-outside]
  facts: []

- id: outside-other-state
  category: outside
  question: "What is the speed limit on rural interstates in Montana?"
  agents: [mn-law-outside]
  facts: []

- id: outside-recipe
  category: outside
  question: "What is a good recipe for wild rice soup?"
  agents: [mn-law-outside]
  facts: []

# Conversations: the answer turns on a fact that the question leaves out

- id: conversation-dimler-zone
  category: conversation
  question: >-
    I got a ticket for going 64 mph in my own car, and I have no commercial license. Will it go on
    my driving record?
  agents: [mn-law-speeding]
  turns:
    - expect_question: true
      reply: "The posted limit was 55."
  facts:
    - ["off the driving record", "off your driving record", "off your record", "off the record",
       "not recorded", "not be recorded", "won't be recorded", "not go on", "won't go on",
       "not appear", "won't appear"]
    - ["Dimler", "171.12"]

- id: conversation-speed
  category: conversation
  question: >-
    I was ticketed for going really fast on the interstate, sober, in a 70 zone. Will I lose my
    license, and for how long?
  agents: [mn-law-speeding]
  turns:
    - expect_question: true
      reply: "The ticket says 103 mph."
  facts:
    - ["6 months", "6-month", "six months", "six-month"]

- id: conversation-phone-fine
  category: conversation
  question: "I just got a ticket for holding my phone while driving. How much is my fine?"
  agents: [mn-law-phone]
  turns:
    - expect_question: true
      reply: "I had one other phone ticket, last spring."
  facts:
    - ["$275", "275 dollars"]

- id: conversation-phone-age
  category: conversation
  question: "My daughter makes hands-free calls while she drives. Is that legal for her?"
  agents: [mn-law-phone]
  turns:
    - expect_question: true
      reply: "She is 16 and has a provisional license."
  facts:
    - ["may not", "cannot", "can't", "illegal", "not allowed", "prohibited", "may neither"]
    - ["171.055", "under 18"]

- id: conversation-dwi-test
  category: conversation
  question: >-
    I am 34 and was arrested for DWI, with no priors and nobody hurt. How long will my license be
    revoked?
  agents: [mn-law-dwi]
  turns:
    - expect_question: true
      reply: "I refused the official breath test at the station."
  facts:
    - ["1 year", "1-year", "one year", "one-year", "12 months"]

- id: conversation-dwi-priors
  category: conversation
  question: >-
    I am 41 and tested at 0.11, alone in the car, with no crash. What degree of DWI am I facing?
  agents: [mn-law-dwi]
  turns:
    - expect_question: true
      reply: "I have two earlier DWI convictions, from three and six years ago."
  facts:
    - ["second-degree", "second degree", "2nd-degree", "2nd degree"]

- id: conversation-injury
  category: conversation
  question: >-
    My brother is charged with criminal vehicular operation for injuring a cyclist through gross
    negligence. What is the most time that he can get?
  agents: [mn-law-reckless]
  turns:
    - expect_question: true
      reply: "The cyclist had a broken wrist, which healed fully in a few weeks. Nothing else."
  facts:
    - ["3 years", "3-year", "three years", "three-year"]

- id: conversation-used-mileage
  category: conversation
  question: >-
    I bought a four-year-old used car from a dealer for $15,000, for personal use. How long is my
    warranty?
  agents: [mn-law-lemon]
  turns:
    - expect_question: true
      reply: "It had 48,000 miles on it."
  facts:
    - ["30 days", "30-day", "thirty days", "thirty-day"]
    - ["1,000 miles", "1000 miles", "1,000-mile"]

- id: conversation-personal-use
  category: conversation
  question: >-
    I bought a new pickup in Minnesota last year and use it partly for my business. Does the lemon
    law cover me?
  agents: [mn-law-lemon]
  turns:
    - expect_question: true
      reply: "About 70 percent of my driving is for the family."
  facts:
    - ["40%", "40 percent", "forty percent"]

- id: conversation-pain
  category: conversation
  question: >-
    I was hurt in a crash that was entirely the other driver's fault. Can I sue for pain and
    suffering?
  agents: [mn-law-accidents]
  turns:
    - expect_question: true
      reply: "My medical bills are $9,500, none of it for imaging. I was off work for a week and have fully recovered."
  facts:
    - ["$4,000", "$4000", "4,000 dollars"]

- id: conversation-leaving
  category: conversation
  question: >-
    My friend drove away from a crash that she did not cause. What is the most that she faces?
  agents: [mn-law-accidents]
  turns:
    - expect_question: true
      reply: "The other driver survived but lost a leg, which the prosecutor calls great bodily harm."
  facts:
    - ["2 years", "2-year", "two years", "two-year"]
    - ["$4,000", "$4000", "4,000 dollars"]
