# yaml-language-server: $schema=../../schemas/agent.schema.json
name: mn-law-outside
description: >-
  Anything that no other specialist covers, such as parking, tolls, seat belts, vehicle
  equipment, registration, taxes, housing, family or employment matters, another state's rules,
  small talk and general knowledge. Holds no law: it says that the topic is out of scope and
  names the topics on offer.
template: outside.md.j2
vars:
  areas:
    - speeding
    - the hands-free phone law
    - driving while impaired (DWI)
    - reckless and careless driving
    - the lemon law and car sales
    - car accidents and insurance
a2a: true
