metadata name = 'Foundry account'
metadata description = 'A Foundry account without keys, its model deployments and one project.'

@description('A model deployment, which is named after its model.')
type modelType = {
  @description('Required. Name of the model.')
  name: string

  @description('Required. Version of the model.')
  version: string

  @description('Optional. Publisher format of the model. Defaults to OpenAI.')
  format: string?

  @description('Optional. Deployment type. Defaults to GlobalStandard.')
  sku: string?

  @description('Optional. Units of quota. Defaults to 100.')
  @minValue(1)
  capacity: int?
}

@description('Required. Name of the account, which is also its subdomain.')
@minLength(2)
@maxLength(64)
param name string

@description('Required. Region of the account and the project.')
param location string

@description('Required. Tags of all resources.')
param tags object

@description('Required. Name of the project in the portal.')
param projectDisplayName string

@description('Required. The models to deploy.')
param models modelType[]

@description('Required. Whether the account can be reached from the internet.')
@allowed(['Enabled', 'Disabled'])
param publicNetworkAccess string

#disable-next-line BCP081
resource account 'Microsoft.CognitiveServices/accounts@2025-06-01' = {
  name: name
  location: location
  tags: tags
  kind: 'AIServices'
  sku: { name: 'S0' }
  identity: { type: 'SystemAssigned' }
  properties: {
    allowProjectManagement: true
    customSubDomainName: name
    disableLocalAuth: true
    publicNetworkAccess: publicNetworkAccess
  }
}

// An account takes one write at a time: the deployments go in series, then the project.
@batchSize(1)
#disable-next-line BCP081
resource deployments 'Microsoft.CognitiveServices/accounts/deployments@2025-06-01' = [
  for model in models: {
    parent: account
    name: model.name
    tags: tags
    sku: {
      name: model.?sku ?? 'GlobalStandard'
      capacity: model.?capacity ?? 100
    }
    properties: {
      model: {
        format: model.?format ?? 'OpenAI'
        name: model.name
        version: model.version
      }
      versionUpgradeOption: 'NoAutoUpgrade'
    }
  }
]

#disable-next-line BCP081
resource project 'Microsoft.CognitiveServices/accounts/projects@2025-06-01' = {
  parent: account
  name: 'fleet' // the hooks look for this name
  location: location
  tags: tags
  identity: { type: 'SystemAssigned' }
  properties: { displayName: projectDisplayName }
  dependsOn: [deployments]
}

@description('Name of the account.')
output name string = account.name

@description('Name of the project.')
output projectName string = project.name

@description('Resource id of the project.')
output projectResourceId string = project.id

@description('Data-plane endpoint of the project.')
output projectEndpoint string = project.properties.endpoints['AI Foundry API']

@description('Object id of the identity of the project.')
output projectPrincipalId string = project.identity.principalId
