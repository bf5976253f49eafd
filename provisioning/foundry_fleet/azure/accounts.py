"""What only the azd hooks ask of ARM: a resource group's contents, and a region's models and quota."""

from foundry_fleet.azure.arm import ACCOUNTS_API, Arm, Json

_RESOURCES_API = "2021-04-01"
_LOCKS_API = "2020-05-01"
_PROVIDER = "providers/Microsoft.CognitiveServices"


class Group:
    def __init__(self, arm: Arm, subscription: str, name: str) -> None:
        self.arm = arm
        self.name = name
        self.subscription_id = f"/subscriptions/{subscription}"
        self.id = f"{self.subscription_id}/resourceGroups/{name}"

    def region(self) -> str | None:
        """None if the group does not exist."""
        found = self.arm.find(self.id, _RESOURCES_API, f"read resource group {self.name}")
        return None if found is None else str(found["location"])

    def resources(self) -> list[Json]:
        return self.arm.listing(f"{self.id}/resources", _RESOURCES_API, f"list what {self.name} holds")

    def locks(self) -> list[Json]:
        path = f"{self.id}/providers/Microsoft.Authorization/locks"
        return self.arm.listing(path, _LOCKS_API, f"list the locks of {self.name}")

    def accounts(self) -> list[Json]:
        """Asked of their provider, because `resources` is served from a cache that lags."""
        doing = f"list the accounts in {self.name}"
        return self.arm.listing(f"{self.id}/{_PROVIDER}/accounts", ACCOUNTS_API, doing)

    def account_id(self, name: str) -> str:
        return f"{self.id}/{_PROVIDER}/accounts/{name}"

    def delete_deployment(self, account: str, name: str) -> None:
        path = f"{self.account_id(account)}/deployments/{name}"
        self.arm.delete(path, ACCOUNTS_API, f"delete model deployment {name}")

    def deleted_accounts(self) -> list[Json]:
        """The group's soft-deleted accounts, which outlive it."""
        path = f"{self.subscription_id}/{_PROVIDER}/deletedAccounts"
        listed = self.arm.listing(path, ACCOUNTS_API, "list the soft-deleted accounts")
        return [one for one in listed if f"/resourcegroups/{self.name}/".lower() in one["id"].lower()]

    def purge(self, deleted: Json) -> None:
        self.arm.delete(deleted["id"], ACCOUNTS_API, f"purge account {deleted['name']}")

    def catalog(self, region: str) -> list[Json]:
        path = f"{self.subscription_id}/{_PROVIDER}/locations/{region}/models"
        return self.arm.listing(path, ACCOUNTS_API, f"list the models of {region}")

    def usages(self, region: str) -> list[Json]:
        path = f"{self.subscription_id}/{_PROVIDER}/locations/{region}/usages"
        return self.arm.listing(path, ACCOUNTS_API, f"read the quota of {region}")
