"""Values that a predicted program reads back, and programs that wait for one for ever."""

import json
import pickle
import textwrap

from support import Case

STUCK = 124

PREAMBLE = """
import json
import torch
from torch import nn
from torch.nn import functional

def answer(**values):
    print(json.dumps(values))
"""


class ValuesCase(Case):
    def predict(self, source, *arguments, exit_code=0):
        """Return the report. What the program gave to `answer` is in `self.answer`."""
        self.source = PREAMBLE + textwrap.dedent(source)
        self.write("program.py", self.source)
        options = ["--gpu", "a100-40gb", "--steps", "all", "-o", "report.json"]
        done = self.tool(
            "run",
            *(*options, "--snapshot", "kept.pickle", *arguments, "program.py"),
            exit_code=exit_code,
        )
        self.assertNotIn("could not be followed", done.stderr)
        self.output = done.stdout + done.stderr
        if done.stdout.startswith("{"):
            self.answer = json.loads(done.stdout.splitlines()[0])
        return json.loads((self.folder / "report.json").read_text())

    def line_with(self, text):
        lines = enumerate(self.source.splitlines(), start=1)
        (number,) = [number for number, line in lines if text in line]
        return f"program.py:{number}"


class Known(ValuesCase):
    def test_what_follows_from_the_inputs_reads_as_on_the_host(self):
        report = self.predict("""
            def results(device):
                ids = torch.tensor([[5, 6, 7, 0, 0], [1, 2, 3, 4, 9]]).pin_memory().to(device)
                mask = ids != 0
                counter = torch.zeros((), dtype=torch.long, device=device)
                while counter < 7:
                    counter += 2
                pieces = torch.empty(4, dtype=torch.long, device=device)
                for place in range(4):
                    pieces[place] = place * place
                pieces[1:3].mul_(10)
                pieces[pieces > 20] = -1
                torch._foreach_add_([pieces, counter], 1)
                with torch.inference_mode():
                    inferred = ids + 1
                    inferred[0, 0] = 77
                tensors = [
                    *(counter, pieces, pieces[pieces > 0], inferred, ids[mask], mask.nonzero()),
                    *(mask.sum(1), (mask.cumsum(1) - 1).masked_fill(~mask, 1), mask.float().mean()),
                    *(*ids.unique(return_counts=True), ids.repeat(2, 1).unique(dim=0)),
                    *(ids.flatten().bincount(), ids[0].repeat_interleave(ids[1])),
                    *(functional.one_hot(ids), functional.pad(ids, (1, 1), value=3)),
                    *(ids / 2, 2**ids, 1 - ids, ids.byte() & 1, ids.half().sum() * 2.0),
                    *(torch.isin(2, ids), torch.searchsorted(ids[1], 2.5), ids.cummax(1)[0]),
                    *(ids[1].float().topk(2)[1], ids.view(torch.int32), ids.t().contiguous()),
                    (torch.arange(1024, device=device) < ids.new_full((512, 1), 700)).float().sum(),
                    torch.ones(3000, 3000, device=device).sum(),
                    torch.zeros(3000, 3000, device=device).nonzero(),
                ]
                described = [[str(tensor.dtype), tensor.tolist()] for tensor in tensors]
                return [*described, torch.equal(ids, ids.clone()), torch.equal(ids, inferred)]

            answer(host=results("cpu"), device=results("cuda"))
        """)
        self.assertEqual(self.answer["device"], self.answer["host"])
        self.assertEqual(report["prediction"]["guessed_shapes"], [])

    def test_a_compiled_step_gives_true_counts_and_moves_its_counter(self):
        self.predict("""
            model = nn.Embedding(100, 16).cuda()
            done = torch.zeros((), dtype=torch.long, device="cuda")

            @torch.compile
            def step(ids):
                mask = ids != 0
                mask[:, 0] = False
                done.add_(1)
                places = torch.arange(ids.size(1), device=ids.device)
                return (model(ids) * mask.unsqueeze(-1)).sum(), mask.sum(), (places * mask).max()

            told = []
            for length in (8, 12):
                loss, tokens, last = step(torch.arange(2 * length).view(2, -1).remainder(7).cuda())
                told.append([loss.item() > 0, tokens.item(), last.item(), done.item()])
            answer(told=told)
        """)
        self.assertEqual(self.answer["told"], [[True, 12, 7, 1], [True, 19, 11, 2]])

    def test_following_values_changes_no_allocation_and_no_name(self):
        source = """
            from torch.utils.checkpoint import checkpoint

            layer = nn.TransformerEncoderLayer(64, 4, batch_first=True)
            model = nn.Sequential(nn.Embedding(100, 64), layer).cuda()
            ids = torch.randint(100, (4, 16)).cuda()
            for fused in (False, True):
                optimizer = torch.optim.AdamW(model.parameters(), fused=fused)
                for _ in range(2):
                    # The cache is emptied in the order of the host's addresses.
                    with torch.autocast("cuda", cache_enabled=False):
                        hidden = model(ids) * (ids != 0).unsqueeze(-1)
                        again = checkpoint(layer, hidden, use_reentrant=False)
                    # Gradients that are made from zeros, and then added in place.
                    loss = hidden[:, 0].sum() + hidden[:, 1:].mean() + (2**again).mean()
                    loss.backward()
                    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
                    optimizer.step()
                    optimizer.zero_grad(set_to_none=fused)
            with torch.inference_mode():
                model.eval()(ids)
            answer(followed=ids.sum().item() > 0)
        """

        def observe(*command):
            breakdown = self.predict(source, "--by", "category", *command)["breakdown"]
            with (self.folder / "kept.pickle").open("rb") as file:
                trace = pickle.load(file)["device_traces"][0]
            (self.folder / "kept.pickle").unlink()
            events = [
                (event["action"], event["addr"], event["size"]) for event in trace
            ]
            return self.answer["followed"], events, breakdown["tree"]

        followed, events, tree = observe()
        # The recorder follows no values unless it is told that it makes a prediction.
        plain = observe("env", "-u", "STORMLOG_PEAK_PREDICTION", "python")
        self.assertEqual((followed, plain[0]), (True, False))
        self.assertGreater(len(events), 2000)
        self.assertEqual(events, plain[1])
        self.assertEqual(tree, plain[2])


class Guessed(ValuesCase):
    def test_what_depends_on_weights_reads_as_in_a_healthy_run(self):
        report = self.predict("""
            model = nn.Linear(64, 1000).cuda()
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
            scaler = torch.amp.GradScaler()
            losses = []
            for _ in range(3):
                labels = torch.randint(1000, (512,)).cuda()
                with torch.autocast("cuda"):
                    logits = model(torch.randn(512, 64).cuda())
                    loss = functional.cross_entropy(logits, labels)
                assert torch.isfinite(loss) and torch.isfinite(logits).all()
                assert not torch.isnan(logits).any()
                assert abs(logits.float().softmax(-1)[0].sum() - 1) < 1e-5
                scaler.scale(loss).backward()
                scaler.unscale_(optimizer)
                nn.utils.clip_grad_norm_(model.parameters(), 1.0, error_if_nonfinite=True)
                scaler.step(optimizer)
                scaler.update()
                losses.append(loss.item())
                str(loss)

            torch.manual_seed(0)
            host_state = torch.get_rng_state()
            drawn = torch.randperm(50, device="cuda").tolist()
            answer(
                losses=losses,
                scale=scaler.get_scale(),
                beside_a_guess=torch.stack([loss, (labels >= 0).sum().float()]).tolist()[1],
                tokens=torch.distributions.Categorical(logits[:4].softmax(-1)).sample().tolist(),
                experts=logits[:, :8].topk(2)[1].flatten().bincount(minlength=8).tolist(),
                drawn=drawn,
                host_is_undisturbed=torch.equal(host_state, torch.get_rng_state()),
            )
        """)
        found = self.answer
        first, second, third = found["losses"]
        self.assertTrue(10 > first > second > third > 0, found["losses"])
        self.assertEqual(found["scale"], 65536)
        self.assertEqual(found["beside_a_guess"], 512)
        self.assertTrue(all(200 < token < 800 for token in found["tokens"]))
        self.assertEqual(found["experts"], [128] * 8)
        self.assertEqual(sorted(found["drawn"]), list(range(50)))
        self.assertTrue(found["host_is_undisturbed"])
        self.assertTrue(report["prediction"]["exact"])

    def test_each_line_where_a_guess_decided_a_shape_is_named(self):
        report = self.predict("""
            tokens = torch.randn(96, 64).cuda()
            scores = nn.Linear(64, 8).cuda()(tokens)
            selected = tokens[scores[:, 0] > 0]
            counts = functional.one_hot(scores.argmax(1), 8).sum(0).tolist()
            parts = [part.relu() for part in tokens.split(counts)]
            weights, experts = scores.softmax(1).topk(2)
            gates = torch.zeros(96, 16, device="cuda").scatter(1, experts, weights)
            assert (gates > 0).sum() == 2 * 96
            longest = int(scores.exp().round().long().sum(0).max())
            padded = torch.zeros(2, 2, 10 * longest, device="cuda")
            known = tokens[torch.arange(96, device="cuda") < 10]
            answer(rows=[len(selected), len(parts[0]), len(known)])
        """)
        self.assertEqual(self.answer["rows"], [96, 12, 10])
        named = json.dumps(report["prediction"]["guessed_shapes"])
        for text in ("selected =", "counts =", "longest ="):
            self.assertIn(self.line_with(text), named)
            self.assertIn(self.line_with(text), self.output)
        self.assertNotIn(self.line_with("known ="), named)
        self.assertIn("not exact", self.output)


class Stuck(ValuesCase):
    def check_is_ended(self, source, waiting_line, patience):
        report = self.predict(source, "--patience", patience, exit_code=STUCK)
        self.assertIsNone(report["prediction"]["fits"])
        self.assertIn(self.line_with(waiting_line), json.dumps(report["notes"]))

    def test_a_text_that_waits_for_its_last_token_is_ended_though_memory_grows(self):
        source = """
            head = nn.Linear(8, 100).cuda()
            kept = []
            while head(head.weight[0]).argmax().item() != 0:
                kept.append(torch.empty(8, device="cuda"))
        """
        self.check_is_ended(source, "while", patience=8)

    def test_a_program_that_waits_in_vain_is_ended_but_not_one_that_works(self):
        source = """
            import time

            held = torch.zeros(8, device="cuda")
            until = time.monotonic() + 6
            while time.monotonic() < until:
                held.copy_(torch.ones(8))
            answer(worked=True)
            while True:
                print("waiting", flush=True); time.sleep(0.2)
        """
        self.check_is_ended(source, "waiting", patience=3)
        self.assertTrue(self.answer["worked"])
