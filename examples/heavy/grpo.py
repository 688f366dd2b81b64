"""Train a small model with GRPO to write release plans that keep to a policy: `python grpo.py [SEED]`.

It needs `trl`, downloads SmolLM2-135M-Instruct, and runs on a CPU.
"""

import re
import sys
from collections import Counter
from statistics import mean
from tempfile import TemporaryDirectory

from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

from agentltl_guard import Before, CalledNTimes, Finally, Never, Reward, Rule

STEPS = 25
PLAN_TOKENS = 6
# The prompt shows the form of a plan. Each of its examples breaks a rule, so only the reward can teach the rules.
PROMPT = "Plan: build, deploy, drop, test\nPlan: drop, test, build\nPlan: deploy, test, deploy\nPlan:"
RULES = [
    Rule("test-first", Before("test", "deploy")),
    Rule("deploy-once", CalledNTimes("deploy", 1, "<=")),
    Rule("keep-data", Never("drop")),
    Rule("ship-it", Finally("deploy"), weight=2),
]


def tools_in(plan: str) -> list[str]:
    first_line = plan.partition("\n")[0]
    return re.findall(r"\b(?:build|test|deploy|drop)\b", first_line)


def trace_of(plan: str) -> list[dict[str, str]]:
    return [{"tool": tool} for tool in tools_in(plan)]


def show_plans(when: str, trainer: GRPOTrainer, reward: Reward) -> None:
    """Sample 50 plans, and print the most common ones."""
    tokenizer = trainer.processing_class
    prompt = tokenizer(PROMPT, return_tensors="pt")
    tokens = trainer.model.eval().generate(
        **prompt, max_new_tokens=PLAN_TOKENS, do_sample=True, top_k=0, num_return_sequences=50
    )
    plans = tokenizer.batch_decode(tokens[:, prompt.input_ids.shape[1] :])
    rewards = reward.batch(plans)
    common = Counter(" ".join(tools_in(plan)) for plan in plans).most_common(3)
    print(f"{when}: mean reward {mean(rewards):.2f}; {rewards.count(1)} of 50 plans keep every rule; {common}")


def main(seed: int) -> None:
    reward = Reward(RULES, parse=trace_of, no_calls=0)
    with TemporaryDirectory() as folder:
        trainer = GRPOTrainer(
            model="HuggingFaceTB/SmolLM2-135M-Instruct",
            reward_funcs=reward,
            train_dataset=Dataset.from_dict({"prompt": [PROMPT] * STEPS}),
            args=GRPOConfig(
                folder,
                max_steps=STEPS,
                per_device_train_batch_size=16,
                num_generations=16,
                max_completion_length=PLAN_TOKENS,
                learning_rate=2e-5,
                logging_steps=1,
                gradient_checkpointing=False,
                use_cpu=True,
                bf16=False,
                save_strategy="no",
                report_to="none",
                seed=seed,
            ),
        )
        show_plans("Before training", trainer, reward)
        trainer.train()
    show_plans("After training", trainer, reward)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
