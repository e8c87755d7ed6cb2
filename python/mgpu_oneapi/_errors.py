"""The package's exception."""


class Error(RuntimeError):
    """A program failed to compile or to run."""

    __module__ = "mgpu_oneapi"

    def __init__(
        self, kind: str, call: str, cause: str, advice: str = "", device: str | None = None
    ) -> None:
        super().__init__(kind, call, cause, advice, device)
        self.kind = kind
        self.call = call
        self.cause = cause
        self.advice = advice
        self.device = device

    def __str__(self) -> str:
        device = f"\n  device: {self.device}" if self.device else ""
        advice = f"\n  try: {self.advice}" if self.advice else ""
        return f"{self.call}: {self.cause}{device}{advice}"
