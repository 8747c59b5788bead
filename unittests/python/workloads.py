"""Ordinary jobs, which know nothing of olmem. Each prints its allocator and what it computed.

workloads.py NAME
"""

import contextlib
import json
import sys
import tempfile

import torch
from torch import nn


def perceptron():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 64)).cuda()


def losses_of(model):
    optimiser, losses = torch.optim.SGD(model.parameters(), 0.1), []
    torch.manual_seed(1)
    for _ in range(6):
        loss = model(torch.randn(32, 64, device="cuda")).square().mean()
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
    return losses


def llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 4}
    return LlamaForCausalLM(LlamaConfig(num_hidden_layers=1, vocab_size=500, **sizes))


def tokens_of(model, **options):
    prompt = torch.arange(1, 17, device="cuda").view(2, 8)
    options |= {"max_new_tokens": 8, "do_sample": False, "pad_token_id": 0}
    return model.eval().generate(prompt, **options).tolist()


def transformers(folder):
    from transformers import AutoModelForCausalLM, Trainer, TrainingArguments

    llama().save_pretrained(folder)
    for place in "cuda", "auto":
        yield tokens_of(AutoModelForCausalLM.from_pretrained(folder, device_map=place))
    model = AutoModelForCausalLM.from_pretrained(folder).to("cuda")
    data = [{"input_ids": row, "labels": row} for row in torch.randint(500, (32, 32))]
    arguments = TrainingArguments(folder, max_steps=4, report_to=[], skip_memory_metrics=False)
    result = Trainer(model, arguments, train_dataset=data).train()
    yield result.training_loss, result.metrics["train_mem_gpu_peaked_delta"] > 0


def static_cache(_):
    yield tokens_of(llama().cuda(), cache_implementation="static")


def lightning(folder):
    from lightning import LightningModule, Trainer
    from lightning.pytorch.callbacks import DeviceStatsMonitor

    class Module(LightningModule):
        def __init__(self):
            super().__init__()
            self.model = perceptron()

        def training_step(self, batch):
            return self.model(batch).square().mean()

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    module = Module()
    data = torch.utils.data.DataLoader(torch.randn(64, 64), 8, num_workers=2, pin_memory=True)
    options = {"devices": 1, "default_root_dir": folder, "log_every_n_steps": 1}
    Trainer(max_steps=4, callbacks=[DeviceStatsMonitor()], **options).fit(module, data)
    yield losses_of(module.model.cuda())


def compiled(_):
    from torch._dynamo.utils import counters

    for mode in "default", "reduce-overhead":
        yield losses_of(torch.compile(perceptron(), mode=mode))
    assert counters["inductor"]["cudagraph_skips"] == 0
    assert any(segment["segment_pool_id"] != (0, 0) for segment in torch.cuda.memory_snapshot())


def graphs_and_ranks(folder):
    from torch.distributed.fsdp import fully_shard

    torch.save(perceptron().state_dict(), f"{folder}/weights")
    yield torch.load(f"{folder}/weights", map_location="cuda")["0.bias"].sum().item()
    sample = torch.zeros(32, 64, device="cuda")
    yield losses_of(torch.cuda.make_graphed_callables(perceptron(), (sample,)))
    torch.distributed.init_process_group("nccl", f"file://{folder}/ranks", rank=0, world_size=1)
    yield losses_of(nn.parallel.DistributedDataParallel(perceptron()))
    yield losses_of(fully_shard(perceptron()))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(sys.stderr):
        results = list(globals()[sys.argv[1]](scratch))
    print(json.dumps([torch.cuda.get_allocator_backend(), results]))
