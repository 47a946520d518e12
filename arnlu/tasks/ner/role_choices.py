"""The roles that each type of entity can have."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from arnlu.records import Record
from arnlu.tokenization.tokens import Indices


class RoleChoices(NamedTuple):
    roles: list[str | None]  # those of all types, in the order of the classifier's outputs. None, first, is "no role"
    allowed: NDArray[np.bool_]  # (types, roles)

    @classmethod
    def from_schema(cls, schema: Record) -> Self:
        by_type = [schema["roles"].get(label, [None]) for label in schema["types"]]
        roles = [None, *sorted({role for type_roles in by_type for role in type_roles if role is not None})]
        return cls(roles, np.array([[role in type_roles for role in roles] for type_roles in by_type]))

    def index_of(self, role: str | None) -> int:
        """A role that the training rows lack counts as no role."""
        return self.roles.index(role) if role in self.roles else 0

    def best(self, logits: NDArray[np.float32], types: Indices) -> list[str | None]:
        """For each entity, the likeliest of its type's roles."""
        return [self.roles[index] for index in np.where(self.allowed[types], logits, -np.inf).argmax(1)]
