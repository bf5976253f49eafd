metadata name = 'Foundry User'
metadata description = 'Gives one principal the Foundry User role on an account.'

@description('Required. Name of the Foundry account.')
param accountName string

@description('Required. Object id of the principal.')
param principalId string

@description('Required. Kind of the principal. With it, Azure accepts an identity that is only seconds old.')
@allowed(['User', 'ServicePrincipal'])
param principalType string

var foundryUser = '53ca6127-db72-4b80-b1b0-d745d6d5456d'

#disable-next-line BCP081
resource account 'Microsoft.CognitiveServices/accounts@2025-06-01' existing = {
  name: accountName
}

resource assignment 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  // Named after the principal, because Azure cannot point an assignment at a recreated identity.
  // In lower case, because the spelling of an id varies with who asks.
  name: guid(toLower(account.id), principalId, foundryUser)
  scope: account
  properties: {
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', foundryUser)
    principalId: principalId
    principalType: principalType
  }
}
