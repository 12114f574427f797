# A dot_figure() in base graphics and in ggplot2.

series_colours <- function(n) rep_len(unname(grDevices::palette.colors(9, "Okabe-Ito"))[c(6, 7, 4, 1, 8, 2, 3, 9)], n)

series_shapes <- function(n) rep_len(c(16, 17, 15, 18, 1, 2, 0), n)

# The first label is at the top, and its series share its line.
heights <- function(points) {
  n_series <- nlevels(points$series)
  -as.integer(points$label) - 0.7 * (as.integer(points$series) - (n_series + 1) / 2) / n_series
}

# One range for each panel.
panel_limits <- function(figure) {
  points <- figure$points
  scales <- points$scale[!duplicated(points$panel)]
  lapply(scales, function(scale) {
    shared <- points[points$scale == scale, c("value", "low", "high")]
    range(unlist(shared), figure$solid, unlist(figure$dotted[scales == scale]), finite = TRUE)
  })
}

panel_columns <- function(figure) {
  n <- nlevels(figure$points$panel)
  if (n == 4) 2 else min(n, 3)
}

# `...` overrides the titles and limits. A single panel leaves the device's layout alone, so it can be one of several.
draw_base <- function(figure, ..., main = NULL, xlab = figure$xlab, sub = figure$sub) {
  points <- figure$points
  panels <- levels(points$panel)
  labels <- levels(points$label)
  several <- length(panels) > 1
  n_columns <- panel_columns(figure)
  before <- graphics::par(no.readonly = TRUE)[c(if (several) c("mfrow", "cex", "mex", "oma"), "mar")]
  on.exit(graphics::par(before))
  if (several) {
    graphics::par(mfrow = c(ceiling(length(panels) / n_columns), n_columns))
    graphics::par(cex = 0.8)
  }
  line <- graphics::par("cin")[2] * graphics::par("cex")
  room <- graphics::par(if (several) "din" else "fin")[1] * 0.4
  widest <- max(graphics::strwidth(labels, "inches"))
  above <- 0.5 + 1.5 * (nlevels(points$series) > 1) + 2 * !is.null(main)
  margins <- c(3.2, min(widest, room) / line + 0.8, above, 0.5)
  inner <- c(2, 0.4, 1.6 * nzchar(panels[1]), 0.4)
  if (several) graphics::par(oma = margins, mar = inner) else graphics::par(mar = margins + inner)

  limits <- panel_limits(figure)
  for (at in seq_along(panels)) {
    frame <- list(xlim = limits[[at]], ylim = -c(length(labels) + 0.5, 0.5), yaxs = "i", mgp = c(2, 0.6, 0), tcl = -0.3)
    do.call(graphics::plot, c(list(NA, xlab = "", yaxt = "n"), utils::modifyList(c(frame, ylab = ""), list(...))))
    size <- graphics::par("pin")
    if ((at - 1) %% n_columns == 0) {
      cex <- min(1, room / widest, 1.1 * size[2] / length(labels) / line)
      graphics::axis(2, -seq_along(labels), labels, las = 1, tick = FALSE, line = -0.5, gap.axis = -1, cex.axis = cex)
    }
    graphics::mtext(panels[at], line = 0.3, font = 2, cex = shrunk(panels, size[1], 2) * graphics::par("cex"))
    draw_panel(points[points$panel == panels[at], ], figure$solid, figure$dotted[[at]])
  }

  # Lines are counted from the panels' outer edge, or from a single panel's box.
  from <- if (several) c(0, 0, 0, 0) else inner
  width <- size[1] * n_columns
  graphics::title(xlab = xlab, line = from[1] + 0.4, outer = several, cex.lab = shrunk(xlab, width))
  graphics::title(sub = sub, line = from[1] + 1.7, outer = several, cex.sub = shrunk(sub, width), col.sub = "grey30")
  graphics::title(main = main, line = from[3] + above - 1.7, outer = several)
  if (nlevels(points$series) > 1) draw_legend(levels(points$series), several, (from[3] + 0.8) * line)
  invisible(figure$rows)
}

# The size at which the text fits in so many inches.
shrunk <- function(text, inches, font = 1) min(1, inches / graphics::strwidth(text, "inches", font = font))

draw_panel <- function(points, solid, dotted) {
  series <- as.integer(points$series)
  colours <- series_colours(nlevels(points$series))[series]
  y <- heights(points)
  graphics::abline(h = -seq_len(nlevels(points$label))[-1] + 0.5, col = "grey92")
  graphics::abline(v = solid, col = "grey50")
  graphics::abline(v = dotted, lty = 3)
  graphics::segments(points$low, y, points$high, y, col = colours)
  graphics::points(points$value, y, col = colours, pch = series_shapes(nlevels(points$series))[series])
}

# Centred, `rise` inches above the panels.
draw_legend <- function(series, several, rise) {
  region <- if (several) "nic" else "npc"
  y <- graphics::grconvertY(graphics::grconvertY(1, region, "inches") + rise, "inches")
  graphics::legend(
    graphics::grconvertX(0.5, region), y, series, col = series_colours(length(series)),
    pch = series_shapes(length(series)), horiz = TRUE, xjust = 0.5, yjust = 0.5, xpd = NA, bty = "n",
    text.width = graphics::strwidth(paste0(series, "   "))
  )
}

utils::globalVariables(".data")

draw_ggplot <- function(figure) {
  points <- figure$points
  points$y <- heights(points)
  labels <- levels(points$label)
  n_series <- nlevels(points$series)
  by_panel <- function(values) {
    panel <- factor(rep(levels(points$panel), lengths(values)), levels(points$panel))
    data.frame(panel, x = as.double(unlist(values)))
  }
  plot <- ggplot2::ggplot(points, ggplot2::aes(.data$value, .data$y, colour = .data$series, shape = .data$series)) +
    ggplot2::geom_blank(ggplot2::aes(.data$x), by_panel(panel_limits(figure)), inherit.aes = FALSE) +
    ggplot2::geom_vline(xintercept = as.double(figure$solid), colour = "grey50") +
    ggplot2::geom_vline(ggplot2::aes(xintercept = .data$x), by_panel(figure$dotted), linetype = "dotted") +
    ggplot2::geom_linerange(ggplot2::aes(xmin = .data$low, xmax = .data$high), orientation = "y", na.rm = TRUE) +
    ggplot2::geom_point(na.rm = TRUE) +
    ggplot2::scale_x_continuous(n.breaks = 4, guide = ggplot2::guide_axis(check.overlap = TRUE)) +
    ggplot2::scale_y_continuous(
      breaks = -seq_along(labels), labels = labels, minor_breaks = 0.5 - seq_along(labels),
      limits = -c(length(labels) + 0.5, 0.5), expand = c(0, 0)
    ) +
    ggplot2::scale_colour_manual(values = series_colours(n_series)) +
    ggplot2::scale_shape_manual(values = series_shapes(n_series)) +
    ggplot2::labs(x = figure$xlab, y = NULL, colour = NULL, shape = NULL, caption = figure$sub) +
    ggplot2::theme_bw() +
    ggplot2::theme(
      legend.position = if (n_series > 1) "top" else "none", panel.grid.major = ggplot2::element_blank(),
      panel.grid.minor.x = ggplot2::element_blank(), axis.ticks.y = ggplot2::element_blank(),
      panel.spacing.x = ggplot2::unit(1, "lines")
    )
  if (!nzchar(levels(points$panel)[1])) return(plot)
  plot + ggplot2::facet_wrap(
    "panel", ncol = panel_columns(figure), scales = "free_x", labeller = ggplot2::label_wrap_gen(22)
  )
}
