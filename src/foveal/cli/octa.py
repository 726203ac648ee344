from foveal.cli.analyze import run

__all__ = ["run"]
