# yaml-language-server: $schema=https://raw.githubusercontent.com/Azure/azure-dev/main/schemas/v1.0/azure.yaml.json
name: foundry-fleet
requiredVersions:
  azd: ">=1.31.2"
# Without `interactive`, azd gives a hook no keyboard and erases what it printed.
hooks:
  preprovision:
    run: scripts/preprovision.py
    interactive: true
  postprovision:
    run: scripts/postprovision.py
    interactive: true
  predown:
    run: scripts/predown.py
    interactive: true
