"""The two samplers. Both run in a worker process, so neither can take the user's down."""

from .client import Draws, Run, Session, choose_engine, open_session

__all__ = ["Draws", "Run", "Session", "choose_engine", "open_session"]
