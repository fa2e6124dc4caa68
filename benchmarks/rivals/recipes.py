"""Other ways to write a workload, offered as modes so that they share the adapter's process."""

from frameworks import Unsupported


class Recipes:
    """The mode `x` of the workload `w` is the method `w_x`."""

    def compile(self, function, mode):
        if recipe := getattr(self, f"{function.__name__}_{mode}", None):
            return recipe
        raise Unsupported("no such recipe")
