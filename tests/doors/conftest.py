"""A small capsule network in PyTorch, written as public ones are, with a switch for each fault."""

import pytest


@pytest.fixture(scope="session")
def capsules():
    torch = pytest.importorskip("torch")
    nn = torch.nn

    def squash(s):
        length = (s.square().sum(-1, keepdim=True) + 1e-14).sqrt()
        return s * length / (1 + length**2)

    class Primary(nn.Module):
        def __init__(self, channels):
            super().__init__()
            self.conv = nn.Conv2d(channels, 8, 5, 3)

        def forward(self, x):
            return squash(self.conv(x).permute(0, 2, 3, 1).reshape(len(x), -1, 4))

    class Routed(nn.Module):
        def __init__(self, children, classes, routings, fault):
            super().__init__()
            self.routings, self.fault = routings, fault
            self.weight = nn.Parameter(0.4 * torch.randn(classes, 4, children, 6))

        def forward(self, children):
            votes = torch.einsum("bid,jdik->bijk", children, self.weight)
            logits = torch.zeros(votes.shape[:3])
            for step in range(self.routings):
                if self.fault == "flattened":  # no fault, but its images lie nowhere that can be guessed
                    turned = logits.transpose(0, 1)
                    couplings = turned.reshape(-1, votes.shape[2]).softmax(-1).reshape(turned.shape).transpose(0, 1)
                else:
                    couplings = logits.softmax(1 if self.fault == "children" else 2)
                summed = torch.einsum("bij,bijk->bjk", couplings, votes)
                parents = summed if self.fault == "long" else squash(summed)
                if step == self.routings - 1:
                    break
                agreement = torch.einsum("bjk,bijk->bij", parents, votes)
                logits = logits + (agreement.mean(0, keepdim=True) if self.fault == "pooled" else agreement)
            return parents

    class Capsules(nn.Module):
        """For images of 14×14."""

        def __init__(self, classes=3, routings=3, fault="", first=True, returns="both"):
            super().__init__()
            self.first = nn.Conv2d(1, 4, 3) if first else None
            self.primary = Primary(4 if first else 1)
            self.routed = Routed(18 if first else 32, classes, routings, fault)
            self.decoder = nn.Sequential(nn.Linear(6 * classes, 8), nn.ReLU(), nn.Linear(8, 196), nn.Sigmoid())
            self.fault, self.returns = fault, returns

        def forward(self, x):
            x = torch.relu_(self.first(x)) if self.first else x
            x = nn.functional.dropout(x, 0.2) if self.fault == "random" else x
            capsules = self.routed(self.primary(x))
            capsules = capsules.squeeze() if self.fault == "squeezed" else capsules
            lengths = capsules.norm(dim=2)
            mask = torch.eye(lengths.shape[1])[lengths.argmax(1)]
            drawn = self.decoder((capsules * mask[..., None]).flatten(1))
            return {
                "both": (lengths.softmax(1) if self.fault == "softmax" else lengths, drawn),
                "capsules": capsules[..., None],
                "masked": (capsules, drawn, mask),
                "logits": {"logits": 9 * lengths - 4},
            }[self.returns]

    def make(*arguments, seed=0, **options):
        torch.manual_seed(seed)
        return Capsules(*arguments, **options)

    return make
