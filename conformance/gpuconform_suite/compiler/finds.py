"""Writing a failing program as a manifest, so that ``--custom`` keeps it as a check."""

import json
from pathlib import Path

import numpy as np

from gpuconform.custom import FORMS
from gpuconform.loader.standalone import standalone
from gpuconform.target import Dialect, backend_named
from gpuconform_suite.shared.random_programs.program import SYMBOL, Program


def keep(program: Program, dialect: Dialect, folder: Path, name: str) -> Path:
    """Write ``NAME.toml``, with the kernel and its arrays in the folder ``NAME``."""
    (folder / name).mkdir(parents=True, exist_ok=True)

    def saved(stem: str, array: object) -> str:
        np.save(folder / name / f"{stem}.npy", np.asarray(array))
        return f'"{name}/{stem}.npy"'

    expected, arguments = program.expected(), []
    for key, value in program.arguments().items():
        if key in expected:
            before, after = saved(key, value), saved(f"{key}-expected", expected[key])
            arguments.append(f'kind = "output", initial = {before}, expected = {after}')
        elif np.ndim(value):
            arguments.append(f'kind = "input", file = {saved(key, value)}')
        else:
            arguments.append(f'kind = "scalar", type = "{value.dtype.name}", value = {value}')
    form = next(form for form in FORMS if backend_named(FORMS[form]).dialect is dialect)
    source = Path(name, "kernel.cu" if form == "cuda" else "kernel.cl")
    text = standalone(program.source().full_text, is_cuda=form == "cuda")
    (folder / source).write_text(text, encoding="utf-8")
    keys = {
        "name": name,
        "symbol": SYMBOL,
        form: source.as_posix(),
        f"{form}_options": program.options,
        "groups": program.launch.blocks,
        "group_size": program.launch.threads,
    }
    lines = ["[[kernel]]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
    lines += ["arguments = [", *(f"    {{ {each} }}," for each in arguments), "]\n"]
    (folder / f"{name}.toml").write_text("\n".join(lines), encoding="utf-8")
    return folder / f"{name}.toml"
