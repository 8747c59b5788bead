"""The two ways in which a run fails."""


class Refusal(Exception):
    """Something that olmem-flang cannot do. The place is FILE:LINE, if a statement is at fault."""

    def __init__(self, message: str, place: str = "olmem-flang") -> None:
        super().__init__(f"{place}: error: {message}")


class ToolFailure(Exception):
    """A tool failed, and has said why."""
