/* What an operator can ask of the masters. Each order may be repeated, and only starts its work. */
#pragma once

/* These numbers are sent. */
enum tfs_order {
    TFS_ORDER_BALANCE = 1, /* it names no server */
    TFS_ORDER_DRAIN,
    TFS_ORDER_ADD_MASTER,
    TFS_ORDER_REMOVE_MASTER,
};
