# yaml-language-server: $schema=../../schemas/agent.schema.json
name: mn-law-dwi
description: >-
  Driving while impaired in Minnesota (DWI, DUI, drunk driving) after drinking alcohol or using
  cannabis or drugs: alcohol concentration (BAC) limits; breath, blood and urine tests and
  refusal; degrees, aggravating factors, priors and minimum jail time; drinking under 21; DWI
  license revocation, ignition interlock, work licenses, reinstatement and challenging a
  revocation.
template: specialist.md.j2
vars: {title: driving while impaired (DWI)}
documents: [dwi.md]
reasoning: {effort: high} # at the default effort, a missing fact tends to go unnoticed
a2a: true
