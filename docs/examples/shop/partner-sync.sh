# Usage: partner-sync.sh DATE
# Fetches one day's prices from a partner.
set -eu

# A stand-in for curl --fail. This partner is busy at each tick's first attempt, to show a retry.
fetch() {
	if [ "$TICKQ_ATTEMPT" = 1 ]; then
		echo "the partner answered 503 Service Unavailable" >&2
		return 1
	fi
	cat partner-prices.csv
}

prices=var/prices-$1.csv
mkdir -p var
fetch >"$prices.new"
mv "$prices.new" "$prices"
echo "stored $prices at attempt $TICKQ_ATTEMPT"
