"""Translate a PTX module to C. An instruction, modifier or operand not listed here is an error."""

import re

NAME = r"[A-Za-z_$%][\w$]*"
INT, FLOAT = "[bsu](?:8|16|32|64)", "f32|f64"
ANY = f"{INT}|f16|{FLOAT}|pred"
SPACE = r"global|shared(?:::cta)?|local|const|param(?:::entry|::func)?"
# With one thread running at a time, orders, scopes and cache hints cannot change a result.
HINT = (
    r"volatile|weak|relaxed|acquire|release|acq_rel|cta|gpu|sys|nc|ca|cg|cs|lu|cv|wb|wt|L[12]::\w+"
)
ROUNDING = {"rm": 0x400, "rp": 0x800, "rz": 0xC00}  # for fesetround, on x86
SPECIAL = {
    f"%{name}.{axis}": f"{field}[{i}]"
    for name, field in dict(
        tid="thread->index",
        ntid="card_launch.size",
        ctaid="card_launch.index",
        nctaid="card_launch.grid",
    ).items()
    for i, axis in enumerate("xyz")
} | {
    "%laneid": "thread->lane",
    "%warpid": "thread->warp",
    "%lanemask_lt": "ones(thread->lane)",
    "%lanemask_le": "ones(thread->lane + 1)",
    "%lanemask_gt": "~ones(thread->lane + 1)",
    "%lanemask_ge": "~ones(thread->lane)",
    "%dynamic_smem_size": "card_launch.dynamic_shared",
    "WARP_SZ": "32",
}
VARIABLE = re.compile(
    rf"(?:\.(?:visible|weak|common)\s+)?(?P<extern>\.extern\s+)?\.(?P<space>global|const|shared|local|param)"
    rf"\s+(?:\.align\s+(?P<align>\d+)\s+)?\.(?P<type>{ANY})\s+"
    r"(?:\.ptr\s*(?:\.\w+\s+)*?(?:\.align\s+\d+\s+)?)?"
    rf"(?P<name>{NAME})(?:\[(?P<length>\d*)\])?(?:\s*=\s*(?P<values>[^;]*))?"
)
FUNCTION = re.compile(
    rf"(?:\.(?:visible|weak|extern)\s+)?\.(?P<kind>entry|func)\s*(?:\((?P<result>[^)]*)\))?\s*"
    rf"(?P<name>{NAME})\s*(?:\((?P<parameters>[^)]*)\))?"
    r"(?P<limits>(?:\s*\.(?:maxntid|minnctapersm|maxnreg|noreturn)[\d\s,]*)*)"
    r"\s*(?P<end>[{;])"
)
RULES = []


class Unsupported(NotImplementedError):
    """The translator does not know this piece of PTX."""


def width(kind):
    return 1 if kind == "pred" else int(kind[1:])


def elements(operand):
    return [each.strip() for each in operand.strip("{}()").split(",") if each.strip()]


def c_name(name):
    return "p_" + name.replace("%", "$r")


def literal(text):
    """Give a number's C text, and whether it is a float. Anything else gives None."""
    if re.fullmatch(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}", text):
        return f"as_f{32 if len(text) == 10 else 64}(0x{text[2:]}ULL)", True
    if re.fullmatch(r"-?\d+\.\d*([eE][-+]?\d+)?", text):
        return f"({text})", True
    if re.fullmatch(r"-?(\d+|0[xX][0-9a-fA-F]+|0[bB][01]+)U?", text):
        return f"({text.rstrip('U')}ULL)", False
    return None


class Instruction:
    """One statement's operands, as C expressions."""

    def __init__(self, module, opcode, operands):
        self.module, self.operands = module, operands
        self.name, *self.modifiers = opcode.split(".")
        self.types = [each for each in self.modifiers if re.fullmatch(ANY, each)]
        self.type = self.types[-1] if self.types else None
        self.is_shared = any(each.startswith("shared") for each in self.modifiers)

    def __contains__(self, modifier):
        return modifier in self.modifiers

    def flushed(self, value, kind):
        return f"flush_{kind}({value})" if "ftz" in self and kind == "f32" else value

    def read(self, operand, kind=None):
        text, kind = (
            self.operands[operand] if isinstance(operand, int) else operand,
            kind or self.type,
        )
        if text[0] == "!":
            return f"(!{self.read(text[1:], kind)})"
        value, is_float = literal(text) or (self.module.look_up(text), False)
        if is_float and kind[0] != "f":
            value = f"bits_f{width(kind)}({value})"
        value = f"as_{kind}({value})" if kind[0] == "f" and not is_float else f"(({kind}){value})"
        return self.flushed(value, kind)

    def sources(self):
        return [self.read(i) for i in range(1, len(self.operands))]

    def write(self, value, kind=None, to=None):
        to, kind = to or self.operands[0], kind or self.type
        if to == "_":
            return ""
        if kind[0] != "f":
            return f"{self.module.look_up(to)} = ({kind})({value});"
        value = f"__builtin_fmin(__builtin_fmax({value}, 0), 1)" if "sat" in self else value
        return f"{self.module.look_up(to)} = bits_{kind}({self.flushed(value, kind)});"

    def write_pair(self, first, second, kind=None):
        """Write a destination of the form `d` or `d|p`."""
        to, _, other = self.operands[0].replace(" ", "").partition("|")
        return self.write(first, kind, to) + (self.write(second, "pred", other) if other else "")

    def write_rounded(self, formula, values, source_kind, kind):
        """Write formula(values) in the instruction's rounding mode."""
        mode = next((ROUNDING[each] for each in self.modifiers if each in ROUNDING), None)
        if mode is None:
            return self.write(formula.format(*values), kind)
        names = "abc"[: len(values)]
        code = "".join(
            f"volatile {source_kind} {name} = {value}; "
            for name, value in zip(names, values, strict=False)
        )
        code += f"fesetround({mode}); volatile {kind} result = {formula.format(*names)}; "
        return code + "fesetround(0); " + self.write("result", kind)

    def pointer(self, index, count=1):
        """Declare `at`, which points to a checked address."""
        base, _, offset = self.operands[index].strip("[]").replace(" ", "").partition("+")
        address = f"{self.read(base, 'u64')} + {self.read(offset or '0', 'u64')}"
        check = "in_shared" if self.is_shared else "aligned"
        return f"{self.type} *at = (void *){check}({address}, {count * width(self.type) // 8}); "

    def wait(self, kind, mask, *values):
        self.module.waits = True
        code = "".join(f"thread->in[{i}] = {value}; " for i, value in enumerate(values))
        return f"{code}card_wait(thread, {kind}, {mask}); "


def rule(pattern):
    """Register the translation of the opcodes that match. In a pattern, a dot is a dot."""

    def register(function):
        RULES.append((re.compile(pattern.replace(".", r"\.")), function))
        return function

    return register


@rule(f"(ld|ldu|st)(.({SPACE}|{HINT}))*(.v[24])?.({INT}|f16|{FLOAT})")
def load_or_store(i):
    if i.name == "st":
        values = elements(i.operands[1])
        return i.pointer(0, len(values)) + "".join(
            f"at[{k}] = {i.read(x)};" for k, x in enumerate(values)
        )
    targets = elements(i.operands[0])
    return i.pointer(1, len(targets)) + "".join(
        i.write(f"at[{k}]", to=x) for k, x in enumerate(targets)
    )


@rule(f"(atom|red)(.({SPACE}|{HINT}|add|min|max|and|or|xor|exch|cas|inc|dec))+.({INT}|{FLOAT})")
def atomic(i):
    formulas = {
        "add": "old + b", "min": "old < b ? old : b", "max": "old > b ? old : b", "and": "old & b",
        "or": "old | b", "xor": "old ^ b", "exch": "b", "inc": "old >= b ? 0 : old + 1",
        "dec": "old == 0 || old > b ? b : old - 1", "cas": f"old == b ? {i.read(-1)} : old",
    }  # fmt: skip
    place = int(i.name == "atom")
    formula = next(formulas[each] for each in i.modifiers if each in formulas)
    code = f"{i.pointer(place)}{i.type} old = *at, b = {i.read(place + 1)}; *at = {formula};"
    return code + (i.write("old") if place else "")


@rule("membar.(cta|gl|sys)|fence(.sc|.acq_rel)?.(cta|gpu|sys)")
def fence(i):
    return "/* memory is always in order */"


@rule(f"mov.({ANY})")
def move(i):
    target, source = i.operands
    parts = elements(target if target[0] == "{" else source)
    size = width(i.type) // len(parts)
    if target[0] == "{":
        pieces = (i.write(f"whole >> {size * k}", f"u{size}", x) for k, x in enumerate(parts))
        return f"u64 whole = {i.read(1)};" + "".join(pieces)
    if source[0] == "{":
        return i.write(
            " | ".join(f"(u64){i.read(x, f'u{size}')} << {size * k}" for k, x in enumerate(parts))
        )
    return i.write(i.read(1))


@rule(f"cvta(.to)?.({SPACE}).u64")
def convert_address(i):
    return i.write(
        i.read(1) + (f" {'-' if 'to' in i else '+'} (u64)card_shared" if i.is_shared else "")
    )


@rule(f"cvt(.r[nzmp]i?)?(.ftz)?(.sat)?.({INT}|f16|{FLOAT}).({INT}|f16|{FLOAT})")
def convert(i):
    (kind, source), value = i.types, i.read(1)
    for mode, function in dict(rni="rint", rzi="trunc", rmi="floor", rpi="ceil").items():
        value = f"__builtin_{function}({value})" if mode in i else value
    if kind[0] == "f":
        return i.write_rounded(f"({kind}){{}}", [value], source, kind)
    top = f"((s128)1 << {width(kind) - (kind[0] == 's')})"
    limits = f"{'-' + top if kind[0] == 's' else 0}, {top} - 1"
    if source[0] == "f":
        nan = f"1ULL << {width(kind) - 1}" if 64 in (width(kind), width(source)) else "0"
        whole = "(s128)__builtin_fmin(__builtin_fmax(x, -1e30), 1e30)"
        return f"f64 x = {value};" + i.write(f"x != x ? {nan} : clamp({whole}, {limits})", kind)
    return i.write(f"clamp({value}, {limits})" if "sat" in i else value, kind)


FLOAT_FORMULAS = {
    "add": "{} + {}", "sub": "{} - {}", "mul": "{} * {}", "div": "{} / {}", "neg": "-{}",
    "rcp": "1 / {}", "fma": "@fma#({}, {}, {})", "mad": "@fma#({}, {}, {})", "abs": "@fabs#({})",
    "min": "@fmin#({}, {})",
    "max": "@fmax#({}, {})", "sqrt": "@sqrt#({})", "rsqrt": "1 / @sqrt({})", "ex2": "@exp2#({})",
    "lg2": "@log2#({})", "sin": "@sin#({})", "cos": "@cos#({})", "tanh": "@tanh#({})",
    "copysign": "@copysign#({1}, {0})",
}  # fmt: skip


@rule(f"({'|'.join(FLOAT_FORMULAS)})(.r[nzmp]|.approx|.full|.ftz|.sat)*.({FLOAT})")
def float_arithmetic(i):
    formula = (
        FLOAT_FORMULAS[i.name]
        .replace("@", "__builtin_")
        .replace("#", "f" if i.type == "f32" else "")
    )
    return i.write_rounded(formula, i.sources(), i.type, i.type)


INTEGER_FORMULAS = {
    "add": "(u64){0} + {1}", "sub": "(u64){0} - {1}", "neg": "-(u64){0}",
    "abs": "{0} < 0 ? -(u64){0} : {0}",
    "and": "{0} & {1}", "or": "{0} | {1}", "xor": "{0} ^ {1}", "not": "~{0}", "cnot": "!{0}",
    "min": "{0} < {1} ? {0} : {1}", "max": "{0} > {1} ? {0} : {1}",
    "div": "!{1} ? UNDEFINED : {1} < 0 && {1} == -1 ? -(u64){0} : {0} / {1}",
    "rem": "!{1} ? UNDEFINED : {1} < 0 && {1} == -1 ? 0 : {0} % {1}",
    "brev": "reverse_bits({0}, {width})", "prmt": "permute({0}, {1}, {2})",
    "lop3": "logic3({0}, {1}, {2}, {3})", "bfi": "insert_bits({0}, {1}, {2}, {3})",
    "bfe": "extract_bits({0}, {1}, {2}, {width}, {signed})",
}  # fmt: skip


@rule(f"({'|'.join(INTEGER_FORMULAS)}).({INT})|(and|or|xor|not).pred")
def integer_arithmetic(i):
    formula = "!{0}" if (i.name, i.type) == ("not", "pred") else INTEGER_FORMULAS[i.name]
    return i.write(formula.format(*i.sources(), width=width(i.type), signed=int(i.type[0] == "s")))


@rule(f"(mul|mad).(lo|hi|wide).({INT})")
def multiply(i):
    kind = f"{i.type[0]}{2 * width(i.type)}" if "wide" in i else i.type
    product = f"(u64){i.read(1)} * (u64){i.read(2)}"
    if "hi" in i:
        product = f"(u64)(({i.type[0]}128){i.read(1)} * {i.read(2)} >> {width(i.type)})"
    return i.write(product + (f" + {i.read(3, kind)}" if i.name == "mad" else ""), kind)


@rule(f"(shl|shr).({INT})")
def shift(i):
    value, count = i.read(1), i.read(2, "u32")
    if i.name == "shl":
        return i.write(f"{count} >= {width(i.type)} ? 0 : (u64){value} << {count}")
    return i.write(f"{count} >= {width(i.type)} ? -({value} < 0) : {value} >> {count}")


@rule("shf.[lr].(wrap|clamp).b32")
def funnel_shift(i):
    low, high, count = i.sources()
    count = f"({count} & 31)" if "wrap" in i else f"({count} > 32 ? 32 : {count})"
    return i.write(
        f"((u64){high} << 32 | {low}) " + (f"<< {count} >> 32" if "l" in i else f">> {count}")
    )


@rule("(popc|clz).b(32|64)|bfind(.shiftamt)?.[su](32|64)")
def count_bits(i):
    top = "(63 - __builtin_clzll(x))"
    zeros = f"{width(i.type) - 1} - {top}"
    formulas = {
        "popc": "__builtin_popcountll(x)",
        "clz": f"x ? {zeros} : {width(i.type)}",
        "bfind": f"x ? {zeros if 'shiftamt' in i else top} : -1",
    }
    return f"u64 x = {i.read(1)} < 0 ? ~{i.read(1)} : {i.read(1)};" + i.write(
        formulas[i.name], "u32"
    )


@rule("dp4a.[su]32.[su]32")
def dot_of_bytes(i):
    (a, b, c), signed = i.sources(), [int(kind[0] == "s") for kind in i.types]
    return i.write(f"dot4({a}, {signed[0]}, {b}, {signed[1]}) + {c}", "u32")


COMPARISONS = dict(
    eq="==", ne="!=", lt="<", le="<=", gt=">", ge=">=", lo="<", ls="<=", hi=">", hs=">="
)


@rule(f"setp.(({'|'.join(COMPARISONS)})u?|nan|num)(.and|.or|.xor)?(.ftz)?.({INT}|{FLOAT})")
def compare(i):
    how, nan = i.modifiers[0], "(a != a || b != b)"
    test = {"nan": nan, "num": f"!{nan}"}.get(how)
    if test is None:
        test = f"{nan + ' ||' if len(how) == 3 else '!' + nan + ' &&'} a {COMPARISONS[how[:2]]} b"
    code = f"{i.type} a = {i.read(1)}, b = {i.read(2)}; pred test = {test};"
    join = {"and": "&", "or": "|", "xor": "^"}.get(i.modifiers[1])
    if join is None:
        return code + i.write_pair("test", "!test", "pred")
    return f"{code} pred c = {i.read(3, 'pred')};" + i.write_pair(
        f"test {join} c", f"!test {join} c", "pred"
    )


@rule(f"selp.({INT}|{FLOAT})")
def select(i):
    return i.write(f"{i.read(3, 'pred')} ? {i.read(1)} : {i.read(2)}")


@rule("bra(.uni)?")
def branch(i):
    return f"goto {c_name(i.operands[0])};"


@rule("ret(.uni)?|exit|trap")
def leave(i):
    if i.name == "trap":
        return 'card_fault(719, "trap");'
    return i.wait("DONE", "~0u") if i.name == "exit" else "return;"


@rule("call(.uni)?")
def call(i):
    (name,) = [each for each in i.operands if each[0] != "("]
    if name not in i.module.functions:
        raise Unsupported(f"a call to {name}, which is outside the module")
    passed = [i.read(x, "u64") for each in i.operands if each[0] == "(" for x in elements(each)]
    return f"{c_name(name)}({', '.join(['thread', *passed])});"


@rule("(bar|barrier)(.cta)?.(sync(.aligned)?|red.(popc|and|or)(.aligned)?.(u32|pred))")
def barrier(i):
    if (i.operands if "sync" in i else i.operands[1:-1]) != ["0"]:
        raise Unsupported("a named or partial barrier")
    if "sync" in i:
        return i.wait("BARRIER", "~0u", 0)
    result = "thread->out[0] == thread->out[1]" if "and" in i else "thread->out[0]"
    return i.wait("BARRIER", "~0u", i.read(-1, "pred")) + i.write(result)


@rule("bar.warp.sync")
def warp_barrier(i):
    return i.wait("WARP_SYNC", i.read(0, "u32"))


@rule("activemask.b32")
def active_mask(i):
    return i.wait("ACTIVE_MASK", "~0u", "__COUNTER__") + i.write("thread->out[1]")


@rule("shfl.sync.(idx|up|down|bfly).b32")
def shuffle(i):
    *values, mask = i.sources()
    code = i.wait(f"SHUFFLE_{i.modifiers[1].upper()}", mask, *values)
    return code + i.write_pair("thread->out[0]", "thread->out[1]")


@rule("vote.sync.(ballot.b32|(all|any|uni).pred)")
def vote(i):
    yes, everyone = "thread->out[0]", "thread->out[0] == thread->out[1]"
    result = {"ballot": yes, "any": yes, "all": everyone, "uni": f"!{yes} || {everyone}"}[
        i.modifiers[1]
    ]
    return i.wait("BALLOT", i.read(2, "u32"), i.read(1, "pred")) + i.write(result)


@rule("match.any.sync.b(32|64)|redux.sync.(add|min|max|and|or|xor).[bsu]32")
def match_or_reduce(i):
    kind = "MATCH" if i.name == "match" else f"REDUCE_{i.modifiers[1].upper()}"
    return i.wait(kind, i.read(2, "u32"), i.read(1)) + i.write("thread->out[0]", "u32")


@rule("mma.sync.aligned.m16n8k32.row.col.s32.[su]8.[su]8.s32")
def multiply_tiles(i):
    words = [i.read(x, "u32") for operand in i.operands[1:] for x in elements(operand)]
    code = i.wait("MMA", "~0u", *words, *(int(kind == "s8") for kind in i.types[1:3]))
    return code + "".join(
        i.write(f"thread->out[{k}]", to=x) for k, x in enumerate(elements(i.operands[0]))
    )


def round_up(offset, alignment):
    return -(-offset // alignment) * alignment


def size_and_alignment(variable):
    item = width(variable["type"]) // 8
    return item * int(variable["length"] or 1), int(variable["align"] or item)


def parse_variable(text):
    found = VARIABLE.fullmatch(text.strip())
    if not found:
        raise Unsupported(f"the declaration `{text.strip()}`")
    return found


class Module:
    """Reads a module from top to bottom. `scopes` map the PTX names in view to C expressions."""

    def __init__(self, ptx):
        ptx = re.sub(r"//[^\n]*|/\*.*?\*/|\.section\s+\.debug\w+\s*\{[^}]*\}", "", ptx, flags=re.S)
        ptx = re.sub(r'\.pragma\s+"[^;]*;', "", ptx)
        self.text = re.sub(
            r"^\s*\.(loc|file|version|target|address_size)\s.*$", "", ptx, flags=re.M
        )
        self.position, self.scopes, self.shared_bytes, self.waits = 0, [dict(SPECIAL)], 0, False
        self.functions = {
            each["name"] for each in FUNCTION.finditer(self.text) if each["end"] == "{"
        }

    def take(self, pattern):
        self.position = re.compile(r"\s*").match(self.text, self.position).end()
        found = re.compile(pattern).match(self.text, self.position)
        if found:
            self.position = found.end()
        return found

    def statement(self):
        found = self.take(r"([^;]*);")
        if not found:
            raise Unsupported(f"the text `{self.text[self.position :][:80]}`")
        return " ".join(found[1].split())

    def look_up(self, name):
        for scope in reversed(self.scopes):
            if name in scope:
                return scope[name]
        raise Unsupported(f"the operand {name}")

    def declare(self, text):
        scope = self.scopes[-1]
        if registers := re.fullmatch(rf"\.reg ?\.(?:{ANY}) (.*)", text):
            names = []
            for each in elements(registers[1]):
                stem, _, count = each.rstrip(">").partition("<")
                names += [f"{stem}{k}" for k in range(int(count))] if count else [stem]
            scope.update({name: c_name(name) for name in names})
            return f"u64 {', '.join(map(c_name, names))};"
        variable = parse_variable(text)
        name, space, (size, alignment) = (
            variable["name"],
            variable["space"],
            size_and_alignment(variable),
        )
        if space == "shared" and variable["extern"]:
            scope[name] = "card_launch.kernel->static_shared"
            return ""
        if space == "shared":
            offset = round_up(self.shared_bytes, alignment)
            scope[name], self.shared_bytes = str(offset), offset + size
            return ""
        values = [re.sub("^0[fFdD]", "0x", each) for each in elements(variable["values"] or "")]
        if variable["extern"] or not all(literal(each) and not literal(each)[1] for each in values):
            raise Unsupported(f"the declaration `{text[:80]}`")
        scope[name] = f"(u64){c_name(name)}"
        storage = "static " if space in ("global", "const") else ""
        array = f"{storage}u{width(variable['type'])} {c_name(name)}[{variable['length'] or 1}]"
        start = f" = {{{', '.join(values)}}}" if values else ""
        return f"{array} __attribute__((aligned({alignment}))){start};"

    def instruction(self, text):
        guard, opcode, rest = re.fullmatch(r"(?:@(\S+) )?([\w.:]*) ?(.*)", text).groups()
        operands = [each.strip() for each in re.findall(r"\{[^}]*\}|\([^)]*\)|[^,\s][^,]*", rest)]
        instruction = Instruction(self, opcode, operands)
        for pattern, function in RULES:
            if pattern.fullmatch(opcode):
                condition = f"if ({instruction.read(guard, 'pred')}) " if guard else ""
                return f"{condition}{{ {function(instruction)} }}"
        raise Unsupported(f"the instruction `{text}`")

    def block(self, names=()):
        """Translate up to the closing brace."""
        self.scopes.append(dict(names))
        labels, lines = [], []
        while not self.take(r"\}"):
            if self.take(r"\{"):
                lines.append(self.block())
            elif label := self.take(rf"({NAME})\s*:(?!:)"):
                labels.append(f"__label__ {c_name(label[1])};")
                lines.append(f"{c_name(label[1])}:;")
            elif text := self.statement():
                lines.append(self.declare(text) if text[0] == "." else self.instruction(text))
        self.scopes.pop()
        return "\n".join(["{", *labels, *lines, "}"])

    def function(self, header):
        name, outside = header["name"], self.shared_bytes
        declared = elements(header["result"] or "") + elements(header["parameters"] or "")
        parameters = [parse_variable(each) for each in declared]
        if header["kind"] == "func":
            names = {each["name"]: c_name(each["name"]) for each in parameters}
            start = (
                f"static void {c_name(name)}({', u64 '.join(['Thread *thread', *names.values()])})"
            )
            body = self.block(names) if header["end"] == "{" else ";"
            if self.shared_bytes != outside:
                raise Unsupported(f"shared memory declared inside the device function {name}")
            return start + body
        names, places, end = {}, [], 0
        for each in parameters:
            size, alignment = size_and_alignment(each)
            offset = round_up(end, alignment)
            names[each["name"]], end = f"((u64)parameters + {offset})", offset + size
            places.append(f"{{{offset}, {size}}}")
        body = self.block(names)
        shared, self.shared_bytes = round_up(self.shared_bytes, 16), outside
        limit = re.search(r"maxntid([\d\s,]*)", header["limits"])
        most_threads = " * ".join(elements(limit[1])) if limit else 1024
        return (
            f"static void {c_name(name)}(Thread *thread) {{\n"
            f"u8 *parameters = card_launch.parameters; {body} }}\n"
            f'Kernel kernel_{name} = {{0, "{name}", {c_name(name)}, WAITS, {shared}, '
            f"{most_threads}, {end}, {len(places)}, (const u32[][2]){{{', '.join(places)}}}, "
            f"{max(0, 48 * 1024 - shared)}}};"
        )


def translate(ptx):
    module, parts = Module(ptx), []
    while not module.take(r"\Z"):
        header = module.take(FUNCTION)
        parts.append(module.function(header) if header else module.declare(module.statement()))
    start = ['#include "device.h"', "int fesetround(int);", f"#define WAITS {int(module.waits)}"]
    return "\n".join(start + parts) + "\n"
