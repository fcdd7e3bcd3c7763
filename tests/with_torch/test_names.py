"""Classes, module instances and tensor names, against what the program itself knows."""

import json
import pickle
import textwrap

from support import Case

MIB = 1 << 20

PREAMBLE = """
import json
import torch
from torch import nn

class FeedForward(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(256, 1024), nn.Linear(1024, 256)

    def forward(self, x):
        return self.down(self.up(x).sin())

class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.mlp = nn.LayerNorm(256), FeedForward()
        self.register_buffer("scale", torch.ones(256))

    def forward(self, x):
        return x + self.mlp(self.norm(x)) * self.scale

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(500, 256)
        self.layers = nn.ModuleList(Block() for _ in range(4))
        self.head = nn.Linear(256, 500, bias=False)
        self.head.weight = self.embedding.weight

    def forward(self, ids):
        x = self.embedding(ids)
        for layer in self.layers:
            x = layer(x)
        return self.head(x)

def say(value):
    print("SAID", json.dumps(value))

def train(model, loss_of, optimizer=None, named=None):
    '''Say what lies where in the second step, and make that the peak. All is freed later.'''
    optimizer = optimizer or torch.optim.AdamW(model.parameters())
    ids = torch.randint(500, (2, 16)).cuda()
    for step in range(3):
        loss_of(ids).backward()
        if step == 1:
            truth = [(name, "parameter", each) for name, each in model.named_buffers()]
            for name, weight in (named or model).named_parameters():
                truth += [(name, "parameter", weight), (name + ".grad", "gradient", weight.grad)]
                state = optimizer.state[weight].items()
                truth += [(f"{name}.{key}", "optimizer", each) for key, each in state]
            truth = [(*about, getattr(each, "_local_tensor", each)) for *about, each in truth]
            say([[*about, t.data_ptr(), t.nbytes, t.shape] for *about, t in truth if t.is_cuda])
            del truth, weight, state
            torch.empty(1 << 30, device="cuda")
        optimizer.step()
        optimizer.zero_grad()
"""


class NamesCase(Case):
    def predict(self, source, *arguments, exit_code=0):
        """Return the breakdown. What the program said is in `self.said`."""
        self.write("program.py", PREAMBLE + textwrap.dedent(source))
        options = ["--gpu", "a100-40gb", "--steps", "all", "--snapshot", "run.pickle"]
        done = self.tool(
            *("run", *options, "-o", "report.json", *arguments, "program.py"),
            exit_code=exit_code,
            USE_HUB_KERNELS="0",
        )
        self.assertNotIn("could not be", done.stderr)
        self.output = done.stdout
        lines = [line for line in done.stdout.splitlines() if line.startswith("SAID ")]
        self.said = [json.loads(line.partition(" ")[2]) for line in lines]
        return json.loads((self.folder / "report.json").read_text())["breakdown"]

    def check_every_name(self, breakdown):
        blocks = {int(each["address"], 16): each for each in breakdown["allocations"]}
        self.assertGreater(len(self.said[0]), 50)
        for name, category, address, _, shape in self.said[0]:
            block = blocks[address]
            self.assertEqual(block["tensor"]["name"], name)
            self.assertEqual(block["tensor"]["shape"], shape, name)
            self.assertEqual(block["category"], category, name)
        named = [each for each in breakdown["allocations"] if each["tensor"]]
        self.assertEqual(len(named), len(self.said[0]))


class Tensors(NamesCase):
    def test_a_transformers_model_with_tied_weights_and_checkpointing(self):
        source = """
            from transformers import LlamaConfig, LlamaForCausalLM

            def main():
                sizes = {"hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 3}
                config = LlamaConfig(vocab_size=500, tie_word_embeddings=True, **sizes)
                model = LlamaForCausalLM(config).cuda()
                model.gradient_checkpointing_enable()
                train(model, lambda ids: model(ids, labels=ids).loss)

            main()
        """
        breakdown = self.predict(source, "--by", "module")
        self.check_every_name(breakdown)
        (mlp,) = [row for row in breakdown["modules"] if row["name"] == "LlamaMLP"]
        self.assertEqual(mlp["places"], [{"path": "model.layers.*.mlp", "count": 3}])

    def test_an_optimizer_that_replaces_its_tensors_and_statistics_that_are_reset(self):
        source = """
            class Momentum(torch.optim.Optimizer):
                def step(self):
                    for weight in self.param_groups[0]["params"]:
                        state = self.state[weight]
                        state["m"] = 0.9 * state.get("m", 0) + weight.grad
                        weight.data = weight.data - state["m"]
                    torch.cuda.reset_accumulated_memory_stats()

            def main():
                model = Model().cuda()
                train(model, lambda ids: model(ids).sum(), Momentum(model.parameters(), {}))

            main()
        """
        self.check_every_name(self.predict(source))

    def test_shards_and_flat_gradients_of_fsdp2(self):
        source = """
            from torch.distributed.fsdp import fully_shard

            torch.distributed.init_process_group("nccl")
            model = Model().cuda()
            for part in [*model.layers, model]:
                fully_shard(part)
            train(model, lambda ids: model(ids).sum())
        """
        breakdown = self.predict(source, "--world-size", 4, "--by", "module")
        blocks = {int(each["address"], 16): each for each in breakdown["allocations"]}
        for name, category, address, _, shape in self.said[0]:
            block = blocks[max(start for start in blocks if start <= address)]
            self.assertEqual(block["category"], category, name)
            if category != "gradient":
                self.assertEqual(block["tensor"]["name"], name)
                self.assertEqual(block["tensor"]["shape"], shape, name)
            elif name.startswith("layers."):
                self.assertEqual(block["tensor"]["name"], name[:8] + ".*.grad")
        self.assertIn("4 × layers.*.mlp", self.output)

    def test_names_outlast_later_models_optimizers_copies_and_scripts(self):
        source = """
            import copy

            def main():
                average = Model().cuda().requires_grad_(False)
                model = Model().cuda()
                if hasattr(torch.jit, "trace"):
                    script = torch.jit.script(nn.GELU())
                    torch.jit.trace(lambda x: average.head(x), torch.ones(2, 256).cuda())
                average.cpu()
                # The same again, which may get the addresses of the first.
                for _ in range(2):
                    train(model, lambda ids: model(ids).sum())
                return copy.deepcopy(model), model.layers

            kept = main()
        """
        self.check_every_name(self.predict(source))

    def test_a_model_that_is_converted_and_a_method_that_is_called_directly(self):
        source = """
            class Server(Model):
                def answer(self, ids):
                    return self(ids).repeat(64, 64, 1)

            @torch.no_grad()
            def main():
                model, ids = Server().cuda(), torch.zeros(2, 16, dtype=torch.long).cuda()
                model(ids)
                model.half().answer(ids)

            main()
        """
        breakdown = self.predict(source, "--by", "module")
        tensors = [
            each["tensor"] for each in breakdown["allocations"] if each["tensor"]
        ]
        self.assertEqual({tensor["dtype"] for tensor in tensors}, {"torch.float16"})
        self.assertEqual(len(tensors), 1 + 4 * 7)
        largest = breakdown["modules"][0]
        self.assertEqual(largest["name"], "Server")
        self.assertGreater(largest["own_bytes"], 100 * MIB)

    def test_a_window_that_another_thread_dumps_has_the_right_modules(self):
        source = """
            import sys, time

            class Sized(nn.Module):
                def __init__(self, size):
                    super().__init__()
                    self.register_buffer("size", torch.tensor(size), persistent=False)

                def forward(self):
                    return [torch.empty(int(self.size), dtype=torch.uint8, device="cuda") for _ in range(3)]

            sys.modules["_stormlog_peak_recorder.history"].RING_EVENTS = 30_000
            model = nn.ModuleDict({str(size): Sized(size) for size in (512, 1024, 1536, 2048)})
            for count in range(6000):
                held = [part() for part in model.values()]
                if count == 3000:
                    torch.empty(1 << 20, device="cuda")
                # At full speed, so small a ring could turn between two looks of the watching thread.
                if 3000 <= count < 4000:
                    time.sleep(0.004)
        """
        *smaller, _ = self.predict(source)["allocations"][::-1]
        self.assertEqual(len(smaller), 12)
        for block in smaller:
            self.assertEqual(block["module"], str(block["bytes"]))


class Modules(NamesCase):
    def test_frames_have_classes_and_backward_goes_to_the_module_that_caused_it(self):
        source = """
            class Wasteful(torch.autograd.Function):
                @staticmethod
                def forward(context, x):
                    return x.clone()

                @staticmethod
                def backward(context, gradient):
                    torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
                    return gradient

            model = Model().cuda()
            model.layers[2].mlp.up.register_forward_hook(lambda _, __, x: Wasteful.apply(x))
            model(torch.randint(500, (2, 16)).cuda()).sum().backward()
        """
        breakdown = self.predict(source, "--by", "module")
        self.assertEqual(breakdown["allocations"][0]["bytes"], 64 * MIB)
        self.assertEqual(breakdown["allocations"][0]["module"], "layers.2.mlp.up")
        self.assertEqual(breakdown["tree"]["children"][0]["name"], "FeedForward")
        rows = {row["name"]: row for row in breakdown["modules"]}
        self.assertEqual(set(rows), {"Model", "Block", "FeedForward"})
        self.assertEqual(rows["FeedForward"]["instances"], 4)
        self.assertGreater(rows["FeedForward"]["max_bytes"], 64 * MIB)

        folded = self.tool("run.pickle", "--format", "folded").stdout
        self.assertRegex(
            folded, r"Model.forward program.py:\d+;Block.forward program.py"
        )
        self.assertIn("Wasteful.backward program.py", folded)

        from torch.cuda import _memory_viz

        snapshot = pickle.loads((self.folder / "run.pickle").read_bytes())
        self.assertIn("total_reserved", _memory_viz.segsum(snapshot))
        self.assertIn("<html>", _memory_viz.trace_plot(snapshot))

    def test_naming_changes_no_graph_no_peak_and_no_lifetime(self):
        source = """
            import gc, weakref
            import torch._dynamo

            graphs = []

            def backend(graph, inputs):
                graphs.append([str(node.op) for node in graph.graph.nodes])
                return graph.forward

            def main():
                model = Model().cuda()
                model(torch.zeros(2, 16, dtype=torch.long).cuda())
                # This refuses a tensor to which there is even a weak reference.
                for _ in range(2):
                    torch.utils.swap_tensors(model.layers[0].scale, model.layers[1].scale)
                whole = torch.compile(model, backend=backend, fullgraph=True)
                train(model, lambda ids: whole(ids).sum())
                for layer in model.layers:
                    layer.compile(backend=backend, fullgraph=True)
                train(model, lambda ids: model(ids).sum())
                return weakref.ref(model)

            reference = main()
            torch._dynamo.reset()
            gc.collect()
            stats = torch.cuda.memory_stats()
            say([graphs, reference() is None, {k: v for k, v in stats.items() if "requested" in k}])
        """
        self.check_every_name(self.predict(source))
        recorded = self.said[-1]
        self.write("a.sh", "python -I program.py\n")
        plain = self.tool("run", "--gpu", "a100-40gb", "a.sh", exit_code=5).stdout
        self.assertEqual(recorded, json.loads(plain.splitlines()[-1].partition(" ")[2]))
        self.assertEqual(len(recorded[0]), 2)
