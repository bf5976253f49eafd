# yaml-language-server: $schema=../../schemas/agent.schema.json
name: my-fleet-returns
description: Returns, refunds and damaged items.
template: specialist.md.j2
documents: [returns.md]
a2a: true
