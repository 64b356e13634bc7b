// Numbers as people read them. What is unknown is a dash.

const known = format => value => value == null ? "–" : format(value);

export const count = known(value => Math.round(value).toLocaleString("en"));
export const rate = known(value => `${value > 0 && value < 10 ? value.toFixed(1) : count(value)}/s`);
export const brief = known(value => value.toLocaleString("en", {notation: "compact", maximumFractionDigits: 2}));

export const bytes = known(value => {
  const power = value < 1 ? 0 : Math.min(4, Math.floor(Math.log2(value) / 10));
  const scaled = value / 1024 ** power;
  return `${scaled.toFixed(power && scaled < 100 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
});

export const duration = known(seconds => {
  const whole = Math.floor(seconds);
  if (whole >= 86400) return `${Math.floor(whole / 86400)} d ${Math.floor(whole % 86400 / 3600)} h`;
  if (whole >= 3600) return `${Math.floor(whole / 3600)} h ${Math.floor(whole % 3600 / 60)} min`;
  if (whole >= 60) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${whole >= 10 ? whole : Number(seconds.toFixed(1))} s`;
});

export const rateOf = (item, name) => item.message_stats?.[`${name}_details`]?.rate ?? 0;
