# yaml-language-server: $schema=../schemas/fleet.schema.json
name: "my-fleet" # the owner mark on everything that the fleet makes; settle it before the first deployment
models: # Bicep reads this list too; the first is the default
  # One unit of capacity is 1,000 tokens a minute. Keep the version in quotes.
  - {name: gpt-5.4-mini, version: "2026-03-17", sku: GlobalStandard, capacity: 50}
