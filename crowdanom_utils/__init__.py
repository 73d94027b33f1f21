"""The fast steps under the crowdanom notebooks. docs/api.md describes these names.

Each is imported when it is first used, so that `crowdanom --help` loads nothing heavy.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
