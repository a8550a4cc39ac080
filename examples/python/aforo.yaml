keys:
  phone: {as: phone}

rules:
  send-sms:
    protects: message
    cost: 4 # segments, reserved until the real number is settled
    limits:
      phone: {by: phone, limit: 3/1h}
      bill:  {by: all, limit: 5000/1d, count: cost}
