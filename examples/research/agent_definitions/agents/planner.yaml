# yaml-language-server: $schema=../../../../schemas/agent.schema.json
name: research-planner
description: Turns a research question into a graph of tasks.
template: planner.md.j2
text:
  format:
    type: json_schema
    name: plan
    strict: true
    schema: # Azure does not support minItems, maximum or pattern, so the runner checks those rules
      type: object
      properties:
        tasks:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              agent:
                type: string
                enum: [market-evidence, technology-evidence, risk-evidence, thesis-synthesis]
              objective: {type: string}
              depends_on: {type: array, items: {type: string}}
            required: [name, agent, objective, depends_on]
            additionalProperties: false
      required: [tasks]
      additionalProperties: false
