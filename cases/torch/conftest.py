"""What the cases on torch's own builds share."""

import pytest


@pytest.fixture
def assert_build_serves(stand_in):
    """Checks that the installed torch has code for a GPU of a compute capability, whichever GPU is here."""
    import torch

    def check(capability):
        # torch.cuda.get_arch_list() is empty without a GPU.
        flags = torch._C._cuda_getArchFlags() if torch.version.cuda else None
        if not flags:
            pytest.skip("not a CUDA build")
        stand_in(f"the build's list of architectures replaces an sm_{capability} GPU")

        def serves(flag):
            kind, _, number = flag.partition("_")
            if not number.isdigit():  # such as 90a, which fits that one architecture
                return int(number[:-1]) == capability
            # Machine code runs on later GPUs of its generation; PTX is compiled for any later GPU.
            return int(number) <= capability and (kind == "compute" or int(number) // 10 == capability // 10)

        assert any(map(serves, flags.split())), f"this torch has no code for sm_{capability}, only for {flags}"

    return check
