"""Attach the software card when a CUDA package is imported, in child processes too."""

import sys

HOOKS = {
    "cupy_backends.cuda.api.runtime": "attach_cupy",
    "numba.cuda.codegen": "attach_numba",
    "cuda.bindings.cyruntime": "attach_bindings",
    "cuda.bindings": None,
}


class Finder:
    def find_spec(self, name, path, target=None):
        if name not in HOOKS:
            return None
        specs = (
            finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self
        )
        spec = next(filter(None, specs), None)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_attach(module):
                import software_card

                execute(module)
                if HOOKS[name]:
                    getattr(software_card, HOOKS[name])(module)

            spec.loader.exec_module = execute_and_attach
        return spec


sys.meta_path.insert(0, Finder())
