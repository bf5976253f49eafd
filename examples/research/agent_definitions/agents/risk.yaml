# yaml-language-server: $schema=../../../../schemas/agent.schema.json
name: risk-evidence
description: Finds evidence against an idea, from regulation to past failures.
template: evidence.md.j2
vars: {prefer: "regulators, courts and incident reports"}
tools: [{type: web_search}]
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
