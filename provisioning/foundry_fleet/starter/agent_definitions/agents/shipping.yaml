# yaml-language-server: $schema=../../schemas/agent.schema.json
name: my-fleet-shipping
description: Shipping costs, delivery times and lost parcels. # callers choose an agent by this
template: specialist.md.j2
documents: [shipping.md] # from documents/
a2a: true # other agents may call it
