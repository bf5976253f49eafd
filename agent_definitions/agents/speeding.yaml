# yaml-language-server: $schema=../../schemas/agent.schema.json
name: mn-law-speeding
description: >-
  Speeding and speed limits in Minnesota: any question that gives a speed in mph or says
  someone drove too fast. Limits on interstates, highways, city streets, alleys, school zones
  and work zones; passing; slowing for emergency vehicles; speeding ticket fines and
  surcharges; license revocation over 100 mph; radar evidence and jammers; the Dimler rule on
  which tickets reach the driving record.
template: specialist.md.j2
vars: {title: speed limits and speeding tickets}
documents: [speeding.md]
reasoning: {effort: high} # at the default effort, a missing fact tends to go unnoticed
a2a: true
