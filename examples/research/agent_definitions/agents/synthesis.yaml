# yaml-language-server: $schema=../../../../schemas/agent.schema.json
name: thesis-synthesis
description: Weighs the findings of other tasks and states one thesis.
template: synthesis.md.j2
text:
  format:
    type: json_schema
    name: finding
    strict: true
    schema:
      type: object
      properties:
        summary: {type: string}
        evidence:
          type: array
          items:
            type: object
            properties: {claim: {type: string}, source: {type: string}}
            required: [claim, source]
            additionalProperties: false
        confidence: {type: number}
      required: [summary, evidence, confidence]
      additionalProperties: false
