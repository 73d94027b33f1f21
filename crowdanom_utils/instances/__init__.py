"""The second paper, which is supervised: what notebooks 05 and 06 share, and the fast forms of their steps.

The method itself is in their cells. Names are imported on first use, since only some need PyTorch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
