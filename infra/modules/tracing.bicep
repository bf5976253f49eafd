metadata name = 'Tracing'
metadata description = 'The connection through which a project sends its traces to Application Insights.'

@description('Required. Name of the Foundry account.')
param accountName string

@description('Required. Name of the project.')
param projectName string

@description('Required. Name of the Application Insights component.')
param componentName string

// Read here, so that the connection string passes through no parameter or output.
resource component 'Microsoft.Insights/components@2020-02-02' existing = {
  name: componentName
}

#disable-next-line BCP081
resource connection 'Microsoft.CognitiveServices/accounts/projects/connections@2025-06-01' = {
  name: '${accountName}/${projectName}/app-insights' // the hooks look for this name
  properties: {
    #disable-next-line BCP036 // the published list of categories lacks this one
    category: 'AppInsights'
    authType: 'ApiKey'
    target: component.id
    credentials: { key: component.properties.ConnectionString }
    metadata: {
      ApiType: 'Azure'
      ResourceId: component.id
    }
  }
}
