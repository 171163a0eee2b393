#include "common/template/stock.h"

#include "common/base/text.h"

const char *pd_stock_remedy(const char *name)
{
    return pd_text_equal(name, "code-interpreter-v1")
               ? "an operator builds it with 'sudo deploy/code-interpreter.sh'"
               : NULL;
}
