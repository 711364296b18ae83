"""The software that made a fit."""

from ..fitted import Fitted


def versions(fit: Fitted) -> dict[str, str]:
    """A loaded fit remembers the versions that it was made with."""
    import platform
    import sys
    from importlib.metadata import version

    if fit.recorded_versions is not None:
        return fit.recorded_versions
    found = {"lmer2stan": sys.modules["lmer2stan"].__version__}
    if fit.settings.engine == "cmdstan":
        import cmdstanpy

        numbers = cmdstanpy.cmdstan_version()
        found["CmdStan"] = ".".join(map(str, numbers)) if numbers else "of unknown version"
        found |= {"cmdstanpy": version("cmdstanpy")}
    else:
        found["stanli"] = version("stanli")
    found |= {name: version(name) for name in ("numpy", "pandas")}
    return found | {"Python": platform.python_version()}
