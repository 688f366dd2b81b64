"""Train a tiny model with GRPO to write release plans that keep to a policy. Needs `trl`, and downloads distilgpt2."""

import re
from statistics import mean
from tempfile import TemporaryDirectory

from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

from agentltl_guard import Before, CalledNTimes, Finally, Never, Rule
from agentltl_guard.training import Reward

STEPS = 30
PROMPT = "Plan: build, deploy, drop, test\nPlan: drop, test, build\nPlan: deploy, test, deploy\nPlan:"
RULES = [
    Rule("test-first", Before("test", "deploy")),
    Rule("deploy-once", CalledNTimes("deploy", 1, "<=")),
    Rule("keep-data", Never("drop")),
    Rule("ship-it", Finally("deploy"), weight=2),
]


def calls_in(plan: str) -> list[dict[str, str]]:
    return [{"tool": tool} for tool in re.findall(r"\b(?:build|test|deploy|drop)\b", plan.partition("\n")[0])]


def main() -> None:
    with TemporaryDirectory() as folder:
        trainer = GRPOTrainer(
            model="distilbert/distilgpt2",
            reward_funcs=Reward(RULES, parse=calls_in, no_calls=0),
            train_dataset=Dataset.from_dict({"prompt": [PROMPT] * STEPS}),
            args=GRPOConfig(
                folder,
                max_steps=STEPS,
                per_device_train_batch_size=16,
                num_generations=16,
                max_completion_length=8,
                learning_rate=2e-5,
                logging_steps=1,
                gradient_checkpointing=False,
                use_cpu=True,
                bf16=False,
                save_strategy="no",
                report_to="none",
                seed=0,
            ),
        )
        trainer.train()
    rewards = [entry["reward"] for entry in trainer.state.log_history if "reward" in entry]
    print(f"Mean reward: {mean(rewards[:5]):.2f} in the first five steps, {mean(rewards[-5:]):.2f} in the last five.")
    prompt = trainer.processing_class(PROMPT, return_tensors="pt")
    tokens = trainer.model.eval().generate(**prompt, max_new_tokens=8, do_sample=False)[0, prompt.input_ids.shape[1] :]
    print(f"Its likeliest plan: {trainer.processing_class.decode(tokens)!r}")


if __name__ == "__main__":
    main()
