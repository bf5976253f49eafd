# yaml-language-server: $schema=../../../../schemas/agent.schema.json
name: technology-evidence
description: Finds evidence on how well a technology works and what it costs.
template: evidence.md.j2
vars: {prefer: "papers, standards and independent tests"}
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
