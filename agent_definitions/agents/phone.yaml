# yaml-language-server: $schema=../../schemas/agent.schema.json
name: mn-law-phone
description: >-
  Using or holding a phone or other device while driving in Minnesota (the hands-free law):
  texting, calls, video, social media, GPS navigation, music, smartwatches and earphones; a
  cell phone at a red light or on the shoulder; emergency exceptions; teen and school bus
  drivers; the fine for a first or repeat phone ticket.
template: specialist.md.j2
vars: {title: the hands-free phone law}
documents: [phone.md]
reasoning: {effort: high} # at the default effort, a missing fact tends to go unnoticed
a2a: true
