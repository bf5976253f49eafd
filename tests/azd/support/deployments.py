"""The part of ARM that only azd calls, added to a sandbox: template deployments, tenants and regions."""

import hashlib
import json
import time
from collections import defaultdict

from azd.support.template import Deployment, DryRun, Invalid
from foundry_sandbox import TENANT, ApiError, Reply
from foundry_sandbox.wire import timestamp

GROUP = r"(?P<group>/subscriptions/[^/]+/resourceGroups/[^/]+)"
ALL = rf"{GROUP}/providers/Microsoft.Resources/deployments"
ONE = rf"{ALL}/(?P<name>[^/]+)"


def template_hash(template):
    return hashlib.sha256(json.dumps(template, sort_keys=True).encode()).hexdigest()


class Deployments:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.parameters = []  # of each deployment that was run
        self._history = defaultdict(dict)  # by the group itself, since history goes when a group does
        region = {"name": sandbox.location, "displayName": "East US 2", "regionalDisplayName": "East US 2"}
        listings = {
            "/tenants": [{"tenantId": TENANT, "displayName": "Sandbox"}],
            "/subscriptions": [sandbox.get_resource(sandbox.subscription_id)],
            "/subscriptions/[^/]+/locations": [region | {"metadata": {"regionType": "Physical"}}],
            f"{ONE}/operations": [],
            rf"{GROUP}/deployments/[^/]+/operations": [],
        }
        for path, items in listings.items():
            sandbox.mount("GET", path, lambda call, items=items: Reply({"value": items}))
        sandbox.mount("GET", ALL, lambda call: Reply({"value": list(self._of(call).values())}))
        sandbox.mount("GET", ONE, self._read)
        sandbox.mount("PUT", ONE, self._deploy)
        sandbox.mount("POST", f"{ONE}/validate", self._validate)
        sandbox.mount("POST", f"{ONE}/whatIf", self._what_if)
        sandbox.mount(
            "POST",
            "/providers/Microsoft.Resources/calculateTemplateHash",
            lambda call: Reply({"templateHash": template_hash(call.request.json())}),
        )

    def put(self, resource):
        return self.sandbox.put_resource(resource.id, resource.body)

    def get(self, id, api_version):
        return self.sandbox.get_resource(id)

    def _of(self, call):
        if not (group := call.state.resources.get(call.params["group"].lower())):
            raise ApiError(404, "ResourceGroupNotFound", "The resource group could not be found.")
        return self._history[group]

    def _read(self, call):
        if call.params["name"] not in self._of(call):
            raise ApiError(404, "DeploymentNotFound", "The deployment could not be found.")
        return Reply(self._of(call)[call.params["name"]])

    def _prepare(self, call, arm):
        sent = call.request.json()["properties"]
        assert sent["mode"] == "Incremental"
        try:
            return Deployment(sent["template"], sent["parameters"], self.get(call.params["group"], None), arm)
        except Invalid as invalid:
            raise ApiError(400, "InvalidTemplate", str(invalid)) from None

    def _validate(self, call):
        self._prepare(call, DryRun()).run()
        return Reply({"properties": {"provisioningState": "Succeeded"}})

    def _what_if(self, call):
        deployment = self._prepare(call, DryRun())
        deployment.run()
        changes = [
            {
                "resourceId": resource.id,
                "changeType": "Deploy" if self.get(resource.id, None) else "Create",
                "after": {"type": resource.type, "name": resource.name},
            }
            for resource in deployment.resources
        ]
        return Reply({"status": "Succeeded", "properties": {"changes": changes}})

    def _deploy(self, call):
        history, deployment = self._of(call), self._prepare(call, self)
        self.parameters.append(deployment.parameters)
        properties = {"timestamp": timestamp(time.time()), "templateHash": template_hash(deployment.template)}
        try:
            properties |= {"outputs": deployment.run(), "provisioningState": "Succeeded"}
            properties["outputResources"] = [{"id": resource.id} for resource in deployment.resources]
        except ApiError as error:
            properties |= error.reply.body | {"provisioningState": "Failed"}
        history[call.params["name"]] = {
            "id": call.request.path,
            "name": call.params["name"],
            "type": "Microsoft.Resources/deployments",
            "tags": call.request.json().get("tags", {}),
            "properties": properties,
        }
        return self._read(call)
