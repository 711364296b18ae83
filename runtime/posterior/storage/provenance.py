"""The software that made a fit."""

from ..fitted import Fitted


def versions(fit: Fitted) -> dict[str, str]:
    """By name. A loaded fit remembers those that it was made with."""
    import platform
    import sys
    from importlib.metadata import version

    if fit.recorded_versions is not None:
        return fit.recorded_versions
    found = {"lmer2stan": sys.modules["lmer2stan"].__version__}
    if fit.settings.engine == "cmdstan":
        found |= {"CmdStan": _cmdstan_version(), "cmdstanpy": version("cmdstanpy")}
    else:
        found["stanli"] = version("stanli")
    found |= {name: version(name) for name in ("numpy", "pandas")}
    return found | {"Python": platform.python_version()}


def _cmdstan_version() -> str:
    import cmdstanpy

    numbers = cmdstanpy.cmdstan_version()
    return ".".join(map(str, numbers)) if numbers else "of unknown version"
