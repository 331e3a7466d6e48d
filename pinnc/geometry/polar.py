"""Polar coordinates that fit an ellipsoid or a cylinder."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pinnc.geometry.figures import Figure
from pinnc.geometry.levels import Array, Flat, Level, Quadric, squares
from pinnc.geometry.rules import ball_volume, sphere_columns, sphere_points


@dataclass(frozen=True, eq=False)
class Polar:
    """An ellipsoid or a cylinder, as rays from its centre or axis."""

    centre: Array
    radii: Array  # semi-axes, as rows
    lengthwise: Array  # unit vectors along a cylinder
    span: Array  # the least and greatest distance along each of those

    @staticmethod
    def of(level: Level, figure: Figure) -> Polar | None:
        if not isinstance(level, Quadric) or len(level.principal[1]) < 2:
            return None
        centre, radii, lengthwise = level.principal
        terms = lengthwise * np.where(np.abs(lengthwise) > 1e-14, figure.box[:, None], 0)
        span = np.stack([terms.min(axis=0).sum(axis=1), terms.max(axis=0).sum(axis=1)])
        polar = Polar(centre, radii, lengthwise, span)
        for cap in figure.enclosing:
            if isinstance(cap, Flat) and len(lengthwise) == 1 and polar.is_square_to(cap):
                rate = float(cap.slope @ lengthwise[0])
                span[int(rate < 0)] = (max if rate > 0 else min)(span[int(rate < 0), 0], -cap.offset / rate)
        return polar if np.isfinite(span).all() and np.all(span[0] < span[1]) else None

    @property
    def rank(self) -> int:
        return len(self.radii)

    @property
    def columns(self) -> int:
        return sphere_columns(self.rank) + len(self.lengthwise)

    @property
    def volume(self) -> float:
        return ball_volume(self.rank) * float(np.prod(np.sqrt(squares(self.radii))) * np.prod(np.diff(self.span.T)))

    def is_square_to(self, plane: Flat) -> bool:
        return bool(np.all((self.radii @ plane.slope) ** 2 < 1e-24 * squares(self.radii) * squares(plane.slope)))

    def rays(self, cube: Array) -> tuple[Array, Array]:
        """Where each ray starts, and its unit vector in the frame of the semi-axes."""
        split = sphere_columns(self.rank)
        along = self.span[0] + (self.span[1] - self.span[0]) * cube[:, split:]
        return self.centre + along @ self.lengthwise, sphere_points(self.rank, cube[:, :split])

    def is_symmetric(self, level: Level) -> bool:
        """Whether a level cuts all rays from one start alike, or not at all."""
        if isinstance(level, Flat):
            reach = math.sqrt(squares(self.radii @ level.slope)) * (1 - 1e-12)
            ends = level.value(self.centre + self.span @ self.lengthwise)
            return self.is_square_to(level) or bool(np.all(ends >= reach) or np.all(ends <= -reach))
        if not isinstance(level, Quadric):
            return False
        axes, drift = self.radii @ level.matrix, (self.span[1] - self.span[0]) @ self.lengthwise @ level.matrix
        offset = self.centre @ level.matrix + level.shift
        similar = np.allclose(axes @ axes.T / squares(axes[0]), np.eye(self.rank), atol=1e-12, rtol=0)
        return similar and squares(offset) + squares(drift) < 1e-22
