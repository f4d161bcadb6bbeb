"""A shorter way through Numba's compiler, on which LLVM sees each kernel once.

Numba optimises every function and turns it into machine code, and then does both again inside
each caller. Here a callee stays plain LLVM code, and only the whole kernel goes further.
"""

import gc
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from llvmlite import binding as llvm
from numba.core import codegen, compiler
from numba.core.registry import cpu_target

from boltzmann.support.display import began_compiling, ended_compiling

# Kernels allocate nothing, so reference counts would be pure cost. There is no fastmath: it
# breaks infinities, and it would let the order of a sum depend on the compiler.
OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
# These serve closures, array expressions, reference counts and other things that no kernel has.
_IDLE_PASSES = {
    "with_lifting", "inline_closure_likes", "rewrite_semantic_constants", "Rewrite dynamic raises",
    "make_function_op_code_to_jit_function", "inline_inlinables", "find_literally",
    "literal_unroll", "LiteralPropagation", "inline_overloads", "nopython_rewrites",
    "nopython_supported_feature_validation", "ir_legalization",
}  # fmt: skip


class _PlainCode(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        pass


class _CalleeCode(_PlainCode):
    def finalize(self) -> None:
        self._finalized = True


class _KernelCode(_PlainCode):
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.blocks and not function.linkage:  # or Python's wrapper would get a copy
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        # Private, since the JIT's linker would hand an internal copy, with the arguments that LLVM
        # has left it, to any later code that calls a function of that name.
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.private
        # The hot loops are vectors already. Higher levels and interleaving only swell the rest.
        tuning = llvm.create_pipeline_tuning_options(1)
        tuning.loop_interleaving = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _Typing:
    """Numba's typing context, with a memory: it tries dozens of meanings for every ``i + 1``."""

    def __init__(self, context: Any) -> None:
        self._context, self.resolve_setitem = context, cache(context.resolve_setitem)
        self._resolve = cache(
            lambda f, args, kws: context.resolve_function_type(f, args, dict(kws))
        )

    def resolve_function_type(self, function: Any, args: Any, kws: Any) -> Any:
        return self._resolve(function, tuple(args), tuple(kws.items()))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


_TYPING = _Typing(cpu_target.typing_context)


class _Compiler(compiler.Compiler):
    def define_pipelines(self) -> Any:
        self.state.typingctx = _TYPING
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0].name() not in _IDLE_PASSES]
        pipeline.finalize()
        return [pipeline]


class KernelCompiler(_Compiler):
    """The ``pipeline_class`` of a kernel."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        """Compile a kernel, with all that it calls."""
        self.state.library = _KernelCode(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        # The collector would go through the growing code again and again, for a tenth of the time.
        was_collecting = gc.isenabled()
        gc.disable()
        began_compiling()
        try:
            return super().compile_extra(function)
        finally:
            ended_compiling()
            if was_collecting:
                gc.enable()


class Callee(NamedTuple):
    """A function in LLVM code, which each kernel that calls it links in."""

    name: Any
    signature: Any
    libraries: tuple[Any, ...]  # its own, then those of all that it calls

    def call(self, context: Any, builder: Any, args: Any) -> Any:
        """Emit a call."""
        context.add_linking_libs(self.libraries)
        return context.call_internal(builder, self.name, self.signature, args)


@cache
def lowered(function: Callable[..., Any], kinds: tuple[Any, ...], is_inlined: bool) -> Callee:
    """Translate a function to LLVM code, for arguments of some types."""
    options = OPTIONS | {"nopython": True, "no_cpython_wrapper": True, "forceinline": is_inlined}
    flags = cpu_target.options.parse_as_flags(compiler.Flags(), options)
    flags.no_compile = True
    contexts = cpu_target.typing_context, cpu_target.target_context
    code = _CalleeCode(contexts[1].codegen(), function.__qualname__)
    done = compiler.compile_extra(*contexts, function, kinds, None, flags, {}, code, _Compiler)
    return Callee(done.fndesc, done.signature, (code, *dict.fromkeys(code._linking_libraries)))
