#!/bin/sh
# It names the host, as a bare count of 1 would be taken for a running job's own checkout.
echo 'Users of vcs:  (Total of 2 licenses issued;  Total of 1 license in use)'
echo '  bob desk7 tty (v1.0) (server/27000 1), start Mon 3/2 8:09'
