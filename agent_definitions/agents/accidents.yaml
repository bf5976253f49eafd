# yaml-language-server: $schema=../../schemas/agent.schema.json
name: mn-law-accidents
description: >-
  What follows a car accident, crash or collision in Minnesota: the duty to stop, exchange
  details and report; hitting a parked car; hit-and-run penalties for leaving the scene;
  no-fault insurance benefits for medical bills and lost wages; minimum liability, uninsured
  and motorcycle coverage; suing for pain and suffering; shared fault; deadlines for injury and
  wrongful death lawsuits.
template: specialist.md.j2
vars: {title: car accidents and insurance}
documents: [accidents.md]
reasoning: {effort: high} # at the default effort, a missing fact tends to go unnoticed
a2a: true
