"""One step of GPT-2: it adds up to `seq` tokens to each request's cache, and samples the next.

With `seq` = 1 it decodes, and with more it prefills. samples/README.md has the inputs.
"""

from dataclasses import dataclass

from detc.graph import Graph

CANDIDATES = 64


@dataclass(frozen=True)
class Config:
    """The defaults are those of GPT-2 with 124M weights."""

    layers: int = 12
    heads: int = 12
    width: int = 768
    positions: int = 1024
    vocabulary: int = 50257
    epsilon: float = 1e-5
    prefix: str = ""  # Of the weights' keys.

    @property
    def depth(self) -> int:
        return self.width // self.heads

    @property
    def caches(self) -> list[str]:
        return [f"layer{i}.{role}" for i in range(self.layers) for role in ("keys", "values")]


class Gpt2(Graph):
    def __init__(self, config: Config) -> None:
        dims = {"batch": 1, "seq": 1, "context": config.positions, "candidates": CANDIDATES}
        super().__init__("gpt2", dims=dims)
        self.config = config
        self.declare_inputs()
        self.words = self.weight(f"{config.prefix}wte.weight", config.vocabulary, config.width)
        self.place_tokens()
        x = self.embed()
        for i in range(config.layers):
            x = self.attend(f"layer{i}", x, f"{config.prefix}h.{i}")
            x = self.feed_forward(f"layer{i}.mlp", x, f"{config.prefix}h.{i}")
        logits = self.predict(x)
        self.output(logits)
        self.output(self.sample(logits))
        for cache in config.caches:
            self.output(f"{cache}.new", alias=cache)

    def declare_inputs(self) -> None:
        c = self.config
        self.input("ids", "i32", ["batch", "seq"], [0, c.vocabulary])
        self.input("start", "i32", ["batch"], [0, c.positions])
        self.input("count", "i32", ["batch"], [0, c.positions + 1])
        self.input("seed", "u64", ["batch"])
        self.input("temperature", "f32", ["batch"], [0, 100])
        self.input("top_k", "i32", ["batch"], [1, c.vocabulary + 1])
        for cache in c.caches:
            self.input(cache, "f32", ["batch", c.heads, "context", c.depth])

    def place_tokens(self) -> None:
        """Padding sees no key. What it leaves in the cache is written over before it is seen."""
        node = self.node
        column = node("column", "iota", dtype="i32", shape=["seq"])
        slots = node(
            "slots", "add", node("start.row", "reshape", "start", shape=["batch", 1]), column
        )
        busy = node("busy.row", "reshape", node("busy", "gt", "count", 0), shape=["batch", 1])
        # The whole window must fit, or the scatter would drop it.
        node("position", "check_range", slots, busy, low=0, high="context", label="cache slot")
        real = node("real", "lt", column, node("count.row", "reshape", "count", shape=["batch", 1]))
        newest = node("newest", "select", real, "position", -1)
        newest = node("newest.query", "reshape", newest, shape=["batch", 1, "seq", 1])
        node("live", "le", node("slot", "iota", dtype="i32", shape=["context"]), newest)
        # A scatter drops a window that is out of bounds, so an idle request keeps its cache.
        node("first_slot", "select", "busy", "start", -1)

    def embed(self) -> str:
        c = self.config
        table = self.weight(f"{c.prefix}wpe.weight", c.positions, c.width)
        places = self.node("embed.places", "take", table, "position")
        return self.node(
            "embed", "add", self.node("embed.words", "take", self.words, "ids"), places
        )

    def linear(self, name: str, x: str, key: str, ins: int, outs: int) -> str:
        product = self.node(f"{name}.dot", "matmul", x, self.weight(f"{key}.weight", ins, outs))
        return self.node(name, "add", product, self.weight(f"{key}.bias", outs))

    def norm(self, name: str, x: str, key: str) -> str:
        scale, bias = (self.weight(f"{key}.{w}", self.config.width) for w in ("weight", "bias"))
        return self.node(name, "layer_norm", x, scale, bias, epsilon=self.config.epsilon)

    def heads(self, name: str, qkv: str, third: int) -> str:
        c = self.config
        start, stop = [0, 0, third * c.width], ["batch", "seq", (third + 1) * c.width]
        x = self.node(f"{name}.flat", "slice", qkv, start=start, stop=stop)
        x = self.node(f"{name}.split", "reshape", x, shape=["batch", "seq", c.heads, c.depth])
        return self.node(name, "transpose", x, perm=[0, 2, 1, 3])

    def append(self, cache: str, fresh: str) -> str:
        return self.node(
            f"{cache}.new",
            "scatter",
            cache,
            "first_slot",
            fresh,
            combine="set",
            update_window_dims=[1, 2, 3],
            input_batching_dims=[0],
            scatter_indices_batching_dims=[0],
            scatter_dims_to_operand_dims=[2],
            index_vector_dim=1,
        )

    def attend(self, layer: str, x: str, key: str) -> str:
        name, width = f"{layer}.attention", self.config.width
        y = self.norm(f"{name}.norm", x, f"{key}.ln_1")
        y = self.linear(f"{name}.qkv", y, f"{key}.attn.c_attn", width, 3 * width)
        q, k, v = (self.heads(f"{name}.{role}", y, i) for i, role in enumerate("qkv"))
        k, v = self.append(f"{layer}.keys", k), self.append(f"{layer}.values", v)
        y = self.node(f"{name}.mixed", "attention", q, k, v, "live")
        y = self.node(f"{name}.by_token", "transpose", y, perm=[0, 2, 1, 3])
        y = self.node(f"{name}.joined", "reshape", y, shape=["batch", "seq", width])
        y = self.linear(f"{name}.out", y, f"{key}.attn.c_proj", width, width)
        return self.node(name, "add", x, y)

    def feed_forward(self, name: str, x: str, key: str) -> str:
        width = self.config.width
        y = self.norm(f"{name}.norm", x, f"{key}.ln_2")
        y = self.linear(f"{name}.up", y, f"{key}.mlp.c_fc", width, 4 * width)
        y = self.node(f"{name}.gelu", "gelu", y, approximate=True)
        y = self.linear(f"{name}.down", y, f"{key}.mlp.c_proj", 4 * width, width)
        return self.node(name, "add", x, y)

    def predict(self, x: str) -> str:
        """The logits of each request's last real token alone."""
        last = self.node("last", "sub", "count", 1)
        last = self.node("last.index", "reshape", last, shape=["batch", 1, 1])
        x = self.node("last.token", "take_along_axis", x, last, axis=1)
        x = self.node("last.state", "reshape", x, shape=["batch", self.config.width])
        x = self.norm("last.norm", x, f"{self.config.prefix}ln_f")
        return self.node("logits", "dot", x, self.words, lhs_contracting=[1], rhs_contracting=[1])

    def sample(self, logits: str) -> str:
        """The token at position p takes word p of its request's stream, whatever the step."""

        def step(name: str, op: str, *inputs: str | float, **attributes: object) -> str:
            return self.node(f"sample.{name}", op, *inputs, **attributes)

        names = ["sample.scores", "sample.words"]
        scores, words = self.node(names, "top_k", logits, k="candidates")
        heat = step("heat", "reshape", "temperature", shape=["batch", 1])
        best = step("best", "slice", scores, start=[0, 0], stop=["batch", 1])
        odds = step("odds", "exp", step("scaled", "div", step("gap", "sub", scores, best), heat))
        rank = step("rank", "iota", dtype="i32", shape=["candidates"])
        allowed = step("allowed", "lt", rank, step("k", "reshape", "top_k", shape=["batch", 1]))
        bounds = step("bounds", "cumsum", step("kept", "select", allowed, odds, 0), axis=1)
        total = step("total", "reduce_max", bounds, axes=[1], keepdims=True)
        unit = step("unit", "rng_uniform", "seed", step("at", "add", "start", "count"), shape=[1])
        passed = step("passed", "le", bounds, step("dart", "mul", unit, total))
        hit = step(
            "hit", "sum", step("ones", "convert", passed, dtype="i32"), keepdims=True, axes=[1]
        )
        choice = step("choice", "select", step("random", "gt", heat, 0), hit, 0)
        word = step("word", "take_along_axis", words, choice, axis=1)
        return self.node("token", "reshape", word, shape=["batch"])
