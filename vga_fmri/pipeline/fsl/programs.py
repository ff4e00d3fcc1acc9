"""Nipype's FSL interfaces, made safe for any work folder."""

import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nipype.interfaces import fsl as nipype_fsl

from vga_fmri.arrays import Array
from vga_fmri.grids import fortran_indices, unmask
from vga_fmri.images import open_image, write_image
from vga_fmri.registration import fsl


class _Contained:
    """Runs FSLDIR's program on relative paths: a space or `=` in a path breaks FSL's scripts."""

    inputs: Any

    def __init__(self, output_type: str = "NIFTI_GZ", /, **inputs: Any) -> None:
        super().__init__(output_type=output_type, **inputs)  # type: ignore[call-arg]
        path = os.pathsep.join([str(fsl.home() / "bin"), os.environ.get("PATH", "")])
        self.inputs.environ |= {"PATH": path, "FSLOUTPUTTYPE": output_type, "LC_ALL": "C"}

    def _format_arg(self, name: str, spec: Any, value: Any) -> Any:
        paths = value if isinstance(value, list) else [value]
        if all(isinstance(path, str) and Path(path).is_absolute() for path in paths):
            short = [
                shlex.quote(p if Path(p).is_relative_to(fsl.home()) else os.path.relpath(p))
                for p in paths
            ]
            return spec.argstr % " ".join(short)
        formatted = super()._format_arg(name, spec, value)  # type: ignore[misc]
        return formatted and formatted.replace(f"{Path.cwd()}/", "")  # names that Nipype makes up


class ApplyWarp(_Contained, nipype_fsl.ApplyWarp): ...  # type: ignore[misc]


class BET(_Contained, nipype_fsl.BET): ...  # type: ignore[misc]


class ConvertWarp(_Contained, nipype_fsl.ConvertWarp): ...  # type: ignore[misc]


class EpiReg(_Contained, nipype_fsl.EpiReg):  # type: ignore[misc]
    def _run_interface(self, runtime: Any) -> Any:
        # The script makes this copy by absolute path, and goes on without it if that has a space.
        shutil.copyfile(self.inputs.wmseg, f"{self.inputs.out_base}_fast_wmseg.nii.gz")
        return super()._run_interface(runtime)


class FAST(_Contained, nipype_fsl.FAST): ...  # type: ignore[misc]


class FLIRT(_Contained, nipype_fsl.FLIRT): ...  # type: ignore[misc]


class FNIRT(_Contained, nipype_fsl.FNIRT): ...  # type: ignore[misc]


class MCFLIRT(_Contained, nipype_fsl.MCFLIRT): ...  # type: ignore[misc]


@dataclass(frozen=True)
class FieldWarp:
    """A `Warp` by applywarp, through the one field that joins epi_reg's fit and FNIRT's."""

    field: Path
    target: Path
    boldref: Path

    def interface(self, maps: Path, warped: Path) -> ApplyWarp:
        files = {
            "in_file": maps,
            "ref_file": self.target,
            "field_file": self.field,
            "out_file": warped,
        }
        return ApplyWarp("NIFTI", relwarp=True, interp="trilinear", datatype="float", **files)

    def __call__(self, values: Array, mask: Array, wanted: Array) -> Array:
        maps, warped = Path("native.nii").resolve(), Path("warped.nii").resolve()
        write_image(maps, unmask(values, mask), open_image(self.boldref).grid)
        self.interface(maps, warped).run()
        result = open_image(warped).values_at(fortran_indices(wanted)).T
        maps.unlink()
        warped.unlink()
        return result
