metadata name = 'Foundry fleet'
metadata description = 'The Foundry account, project, model deployments and monitoring that a fleet of agents runs on.'

targetScope = 'resourceGroup'

@description('Required. Name of the azd environment.')
@minLength(1)
@maxLength(64)
param environmentName string

@description('Optional. Region of all resources. Empty means the region of the resource group.')
param location string = ''

@description('Required. Object id of whoever deploys.')
param deployerId string

@description('Required. What kind of principal deploys.')
@allowed(['User', 'ServicePrincipal'])
param deployerType string

@description('Optional. Replaces the name of the first model in fleet.yaml.')
param modelName string = ''

@description('Optional. Replaces the version of the first model in fleet.yaml.')
param modelVersion string = ''

@description('Optional. Replaces the SKU of the first model in fleet.yaml.')
param modelSku string = ''

@description('Optional. Replaces the capacity of the first model in fleet.yaml, unless 0.')
@minValue(0)
param modelCapacity int = 0

@description('Optional. Whether to create Log Analytics and Application Insights and connect the project to them.')
param enableMonitoring bool = true

@description('Optional. Whether the account can be reached from the internet.')
@allowed(['Enabled', 'Disabled'])
param publicNetworkAccess string = 'Enabled'

@description('Optional. Name of the Foundry account. The preprovision hook picks it, so that no purged name is used again.')
param accountName string = 'fleet-${uniqueString(resourceGroup().id, environmentName)}'

@description('Optional. Whether to give the deployer Foundry User. Set by the preprovision hook.')
param assignDeployerRole bool = true

@description('Optional. Whether to give the identity of the project Foundry User. Set by the preprovision hook.')
param assignProjectRole bool = true

@description('Optional. azd skips a deployment whose inputs are unchanged; the preprovision hook changes this one to repair drift.')
#disable-next-line no-unused-params
param revision string = ''

// The filters keep the rest of fleet.yaml out of the template, so that editing it deploys nothing.
var fleetName = loadYamlContent('../agent_definitions/fleet.yaml', '$.name')
var declaredModels = loadYamlContent('../agent_definitions/fleet.yaml', '$.models')

var defaultModel = union(
  declaredModels[0],
  empty(modelName) ? {} : { name: modelName },
  empty(modelVersion) ? {} : { version: modelVersion },
  empty(modelSku) ? {} : { sku: modelSku },
  modelCapacity == 0 ? {} : { capacity: modelCapacity }
)

var region = empty(location) ? resourceGroup().location : location
var suffix = uniqueString(resourceGroup().id, environmentName, fleetName, region)

// The hooks know this environment's resources by these tags. Put them on any resource that you add.
var tags = {
  'azd-env-name': environmentName
  fleet: fleetName
}

module foundry 'modules/foundry.bicep' = {
  name: 'foundry-${suffix}'
  params: {
    name: accountName
    location: region
    tags: tags
    projectDisplayName: '${fleetName} (${environmentName})'
    models: concat([defaultModel], skip(declaredModels, 1))
    publicNetworkAccess: publicNetworkAccess
  }
}

module monitoring 'modules/monitoring.bicep' = if (enableMonitoring) {
  name: 'monitoring-${suffix}'
  params: {
    workspaceName: 'log-${suffix}'
    componentName: 'appi-${suffix}'
    location: region
    tags: tags
  }
}

module tracing 'modules/tracing.bicep' = if (enableMonitoring) {
  name: 'tracing-${suffix}'
  params: {
    accountName: foundry.outputs.name
    projectName: foundry.outputs.projectName
    componentName: monitoring!.outputs.componentName
  }
}

module deployerRole 'modules/foundry-user.bicep' = if (assignDeployerRole) {
  name: 'deployer-role-${suffix}'
  params: {
    accountName: foundry.outputs.name
    principalId: deployerId
    principalType: deployerType
  }
}

module projectRole 'modules/foundry-user.bicep' = if (assignProjectRole) {
  name: 'project-role-${suffix}'
  params: {
    accountName: foundry.outputs.name
    principalId: foundry.outputs.projectPrincipalId
    principalType: 'ServicePrincipal'
  }
}

@description('Data-plane endpoint of the project.')
output FOUNDRY_PROJECT_ENDPOINT string = foundry.outputs.projectEndpoint

@description('Resource id of the project.')
output FOUNDRY_PROJECT_ID string = foundry.outputs.projectResourceId

@description('Name of the default model deployment.')
output FOUNDRY_MODEL_NAME string = defaultModel.name

@description('Resource id of Application Insights; empty without monitoring.')
output APPLICATIONINSIGHTS_RESOURCE_ID string = enableMonitoring ? monitoring!.outputs.componentResourceId : ''

@description('Resource id of the Log Analytics workspace; empty without monitoring.')
output LOG_ANALYTICS_WORKSPACE_ID string = enableMonitoring ? monitoring!.outputs.workspaceResourceId : ''
