"""Whatever a sampler does with gradients comes out as in plain torch, or raises."""

from dataclasses import replace

import pytest
import torch
from helpers import make_job, small_log
from torch.autograd import grad

from nsbench import backbones
from nsbench.benchmark.training.trainer import Trainer
from nsbench.core.errors import ComponentError
from nsbench.kernels import plain_torch, use_kernels
from nsbench.samplers import MDCNS, FullSoftmax, Sampler


def negatives(step):
    return (step.targets[:, None] + torch.arange(1, 4)) % step.n_items


def usual(step):
    return step.loss(negatives(step))


def penalty_on(loss_of):
    def loss(step):
        first = loss_of(step)
        (slope,) = grad(first, step.queries, create_graph=True)
        return first + 1e4 * slope.square().sum()

    return loss


def penalty_on_the_table(step):
    """The queries come from the table, but here they are made without the backbone."""
    step = replace(step, queries=step.table[step.targets.roll(1)] * 30)
    (slope,) = grad(usual(step), step.table, create_graph=True)
    return slope.square().sum()


def adversarial_queries(step):
    (slope,) = grad(usual(step), step.queries, retain_graph=True)
    assert not step.table.grad.any()
    return usual(replace(step, queries=step.queries + 100 * slope))


def adversarial_table(step):
    (slope,) = grad(usual(step), step.table, retain_graph=True)
    assert not step.table.grad.any()
    return usual(replace(step, table=step.table + slope))


def two_backward_passes(step):
    loss = usual(step)
    loss.backward(retain_graph=True)
    return loss


def two_forward_passes(step):
    again = step.encode(replace(step.batch, items=step.batch.items.flip(0)))
    return usual(step) + (again * step.queries).mean()


def hook_on_the_table(step):
    step.table.register_hook(lambda gradient: gradient.clamp(-1e-3, 1e-3))
    return usual(step)


def pass_inside_the_final_pass(step):
    other = usual(replace(step, queries=step.queries.detach()))
    step.queries.register_hook(lambda gradient: gradient * grad(other, step.table)[0].norm())
    return usual(step)


def distillation(step):
    items = negatives(step)
    own, other = step.score(items) * 9, step.score_with_target(items)[:, :3] * 9
    return MDCNS().distillation((own - other).detach(), own, other)


USES = {
    "penalty through step.loss": penalty_on(usual),
    "penalty through step.score": penalty_on(lambda step: step.score(negatives(step)).exp().mean()),
    "penalty through full-softmax": penalty_on(FullSoftmax().loss),
    "penalty through distillation": penalty_on(distillation),
} | {
    use.__name__: use
    for use in (
        penalty_on_the_table,
        adversarial_queries,
        adversarial_table,
        two_backward_passes,
        two_forward_passes,
        hook_on_the_table,
        pass_inside_the_final_pass,
    )
}


def gradient_of_a_step(loss, backbone="sasrec"):
    options = {f"{backbone}.dropout": 0}
    job = make_job(backbone=backbone, dataset=small_log("log.csv"), options=options)
    trainer = Trainer(job, torch.device("cpu"))
    trainer.sampler = type("Mine", (Sampler,), {"loss": lambda _, step: loss(step)})()
    trainer.step(next(trainer.batches(0)), 0, torch.Generator())
    return torch.cat([parameter.grad.flatten() for parameter in trainer.model.parameters()])


@pytest.mark.parametrize("use", USES)
def test_the_trainer_gets_plain_torchs_gradient(use):
    with plain_torch():
        expected = gradient_of_a_step(USES[use])
    found = gradient_of_a_step(USES[use])
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4 * expected.abs().max().item())


@pytest.mark.parametrize("backbone", [kind.name for kind in backbones.BUILT_IN])
def test_a_backbone_can_be_passed_twice_but_has_no_second_derivative(backbone):
    found = []
    for compiled in True, False:
        with use_kernels(compiled):
            found.append(gradient_of_a_step(two_backward_passes, backbone))
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-4 * found[1].abs().max().item())

    def penalty(step):
        return grad(step.queries[:, 0].sum(), step.table, create_graph=True)[0].square().sum()

    with pytest.raises(ComponentError, match="no second derivative"):
        gradient_of_a_step(penalty, backbone)


def test_items_changed_after_they_were_scored_are_an_error():
    def loss(step):
        scores = step.score(items := negatives(step))
        items += 10**6
        return scores.sum()

    with pytest.raises(ComponentError, match="modified by an inplace operation"):
        gradient_of_a_step(loss)
