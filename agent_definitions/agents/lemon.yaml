# yaml-language-server: $schema=../../schemas/agent.schema.json
name: mn-law-lemon
description: >-
  Buying, leasing or selling a car in Minnesota: the lemon law for a new vehicle with a defect
  that repairs do not fix; refund, replacement and arbitration with the manufacturer; used-car
  dealer warranty by mileage and covered parts; as-is and private sales; canceling a purchase;
  disclosure of earlier damage; salvage titles; odometer rollback.
template: specialist.md.j2
vars: {title: the lemon law and car sales}
documents: [lemon.md]
reasoning: {effort: high} # at the default effort, a missing fact tends to go unnoticed
a2a: true
