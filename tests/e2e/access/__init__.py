"""Every RPC and every route, called by those who should not get through."""
