# yaml-language-server: $schema=../../../schemas/fleet.schema.json
name: research
models:
  - {name: gpt-5.4-mini, version: "2026-03-17", sku: GlobalStandard, capacity: 100}
