x-loose: &loose {by: ip, limit: 100/1m}
x-watch: &watch {mode: shadow, limit: 1/1s}

rules:
  same: *loose
  tighter: {limit: 10/1m, <<: *loose}
  both:
    <<: [*loose, *watch]
    route: /both
