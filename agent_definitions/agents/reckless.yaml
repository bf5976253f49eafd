# yaml-language-server: $schema=../../schemas/agent.schema.json
name: mn-law-reckless
description: >-
  Reckless driving, careless driving and street racing in Minnesota, also in parking lots and
  on lake ice. Criminal charges and prison terms for a driver who kills or injures someone,
  sober or drunk: criminal vehicular homicide, criminal vehicular operation, gross negligence,
  levels of bodily harm, harm to an unborn child, and the license suspension or revocation that
  follows.
template: specialist.md.j2
vars: {title: reckless and careless driving}
documents: [reckless.md]
reasoning: {effort: high} # at the default effort, a missing fact tends to go unnoticed
a2a: true
