# Who may call which agents. Replace every id here with your own.
name: platform # marks the grants of this file, so never change it

# Keep a subscription here, so that dropping its last project still revokes that project's grants.
subscriptions:
  - 00000000-0000-0000-0000-000000000001

projects:
  - &law /subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/rg-law/providers/Microsoft.CognitiveServices/accounts/law/projects/prod
  - &desk /subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/rg-desk/providers/Microsoft.CognitiveServices/accounts/desk/projects/prod

# Each agent whose A2A tools point inside its own project may call the agents of that project.
callers: true

grants:
  # Support staff may call every agent in every project above.
  - group: 00000000-0000-0000-0000-000000000002

  # The website may call the supervisor, and nothing else.
  - service_principal: 00000000-0000-0000-0000-000000000003
    projects: [*law]
    agents: [mn-law-supervisor]

  # The help desk's triage agent may call one specialist of another team.
  - agent: triage
    from: *desk
    projects: [*law]
    agents: [mn-law-dwi]
