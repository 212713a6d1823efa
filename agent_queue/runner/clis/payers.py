"""Who pays for a CLI's work, as far as its variables and files tell. No secret's value is kept."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple


class Launch(NamedTuple):
    """What a CLI is started with."""

    env: Mapping[str, str]
    checkout: Path
    model: str | None = None  # as the profile's arguments choose it


class Payer(NamedTuple):
    """An account that a CLI's work is charged to."""

    kind: Literal["subscription", "api_key", "provider", "unknown"]
    name: str  # a plan, a provider, or a key's variable or place
    remedy: str | None = None  # how to use the subscription that this overrides, if there is one

    def overriding(self, subscription: "Payer | None", remedy: str) -> "Payer":
        """Return this payer with the remedy, if there is a subscription that it keeps from use."""
        if subscription is None:
            return self
        return self._replace(remedy=f"To use your {subscription.name} subscription, {remedy}.")

    def sentence(self, agent: str) -> str:
        if self.kind == "unknown":
            return f"Who pays for {agent} is not known: {self.name}."
        if self.kind == "subscription":
            return f"Your {self.name} subscription pays for {agent}."
        if self.kind == "api_key":
            said = f"The API key in {self.name} pays for {agent}."
        else:
            said = f"Your account with {self.name} pays for {agent}."
        if self.remedy:
            said += f" It overrides your login. {self.remedy}"
        return said


NO_LOGIN = Payer("unknown", "no login or key was found")
NO_MODEL = Payer("unknown", "that depends on the model that it picks")


def key_for(provider: str, env: Mapping[str, str]) -> Payer | None:
    """Return the key in the variable that is named after a provider, if that is set."""
    variable = re.sub(r"\W", "_", provider).upper() + "_API_KEY"
    if env.get(variable):
        return Payer("api_key", variable)
    return None
