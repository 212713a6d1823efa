withdraw
exec "$aq_program" "$@"
